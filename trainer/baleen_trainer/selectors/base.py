"""What our selectors share: a fitted `support_`, and the mask of the best-ranked columns."""

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from baleen_trainer.selectors.search import Masks


class Selector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """A selector that sets `support_` in `fit`, which `_keep_first` does from a ranking."""

    def _keep_first(self, ranking: NDArray[np.intp], keep: int) -> None:
        """Set `ranking_`, the columns from best to worst, and `support_`, the first `keep`."""
        if keep < 1:
            raise ValueError("a selector must keep at least one column")
        self.ranking_ = ranking
        self.support_ = np.zeros(len(ranking), dtype=bool)
        self.support_[ranking[:keep]] = True

    def _get_support_mask(self) -> Masks:
        check_is_fitted(self)
        return self.support_

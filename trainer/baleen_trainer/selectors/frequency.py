"""Keep the keywords that occur in enough documents."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.feature_selection import chi2
from sklearn.utils.validation import validate_data

from baleen_trainer.selectors.base import Selector


class DocumentFrequencySelector(Selector):
    """Keeps the columns that are not zero in at least `min_documents` rows, or the commonest one.

    With `keep`, no more than that many stay: those in the most `"documents"`, or those with the
    sharpest `"contrast"` between the classes' document frequencies, by the chi-squared statistic.
    """

    def __init__(
        self,
        min_documents: int = 15,
        *,
        keep: int | None = None,
        rank: Literal["documents", "contrast"] = "documents",
    ) -> None:
        self.min_documents = min_documents
        self.keep = keep
        self.rank = rank

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        if self.rank not in ("documents", "contrast"):
            raise ValueError(f"rank must be 'documents' or 'contrast', not {self.rank!r}")
        if self.rank == "contrast":
            rows, y = validate_data(self, X, y)
        else:
            rows = validate_data(self, X)
        present = rows != 0
        self.documents_ = present.sum(axis=0)
        merit = np.nan_to_num(chi2(present, y)[0]) if self.rank == "contrast" else self.documents_
        passing = self.documents_ >= min(self.min_documents, self.documents_.max())
        keep = passing.sum() if self.keep is None else min(self.keep, passing.sum())
        self._keep_first(np.lexsort((-merit, ~passing)), keep)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.rank == "contrast"
        return tags

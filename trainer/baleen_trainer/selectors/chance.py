"""A random mask: the baseline that a searched mask of the same size has to beat."""

from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from baleen_trainer.selectors.base import Selector


class RandomSelector(Selector):
    """Keeps `keep` columns, drawn at random."""

    def __init__(self, keep: int = 10, *, random_state: Any = None) -> None:
        self.keep = keep
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        n_columns = validate_data(self, X).shape[1]
        self._keep_first(check_random_state(self.random_state).permutation(n_columns), self.keep)
        return self

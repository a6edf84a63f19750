"""Scaling for columns that are mostly zero with a long tail, as word frequencies are."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from baleen_core.model.classifiers.interface import Floats
from baleen_core.model.classifiers.scaled import Scaling

# A column that varies less than this, for its size, is constant but for rounding.
_CONSTANT = 1e-12


def fit_scaling(rows: Floats, *, logarithm: bool, min_max: bool = False) -> Scaling:
    """Give each column mean 0 and either variance 1 or, with `min_max`, a range of 1.

    The logarithm comes first, and sets in at the column's mean size, so units do not matter.
    """
    gain = None
    if logarithm:
        gain = _reciprocal(np.abs(rows).mean(axis=0), _CONSTANT)
        rows = np.arcsinh(rows * gain)
    mean = rows.mean(axis=0)
    spread = np.ptp(rows, axis=0) if min_max else rows.std(axis=0)
    factor = _reciprocal(spread, _CONSTANT * (1 + np.abs(mean)))
    return Scaling(factor, -mean * factor, gain)


def _reciprocal(sizes: Floats, floor: Floats | float) -> Floats:
    """Return 1 / sizes, or 0 for a column that never varied and so must not count."""
    reciprocals: Floats = np.divide(1, sizes, out=np.zeros_like(sizes), where=sizes > floor)
    return reciprocals


class LogScaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Takes a logarithm of each column and standardises it."""

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        self.scaling_ = fit_scaling(validate_data(self, X, dtype=np.float64), logarithm=True)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return self.scaling_.apply(validate_data(self, X, dtype=np.float64, reset=False))

"""The default classifier: logistic regression over the evidence, corrected by other columns.

Good evidence leaves few mistakes to learn from, so the weights are held back hard, and those of
the other columns harder still. Those columns are also cut off at the range of ordinary mail, so
that repeating a word can't outweigh the evidence.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.linear_model import LogisticRegression

from baleen_core.classifiers.bounded import BoundedLinear
from baleen_core.columns import group_of
from baleen_core.columns.evidence import Floats
from baleen_trainer.training.blocks import Flags

PENALTY = 10.0
OTHER_COLUMNS = 0.3  # their scale beside the evidence's
ORDINARY = 0.99  # the quantile at which they are cut off
HAM_COST = 1.0
_UNBOUNDED = 1e6


class Standardizer:
    """Bounds and scales columns, so that one penalty suits them all."""

    def __init__(self, rows: Floats, names: Sequence[str] | None) -> None:
        self.is_evidence = np.array([group_of(name) == "evidence" for name in names or []])
        if not self.is_evidence.any():
            self.is_evidence = np.zeros(rows.shape[1], dtype=bool)
        low, high = np.quantile(rows, [1 - ORDINARY, ORDINARY], axis=0)
        self.low = np.where(self.is_evidence, -_UNBOUNDED, low)
        self.high = np.where(self.is_evidence, _UNBOUNDED, high)
        bounded = rows.clip(self.low, self.high)
        self.centre, spread = bounded.mean(axis=0), bounded.std(axis=0)
        weight = np.where(self.is_evidence | ~self.is_evidence.any(), 1.0, OTHER_COLUMNS)
        self.scale = np.where(spread > 1e-9, weight / np.maximum(spread, 1e-9), 0.0)

    def __call__(self, rows: Floats) -> Floats:
        return (rows.clip(self.low, self.high) - self.centre) * self.scale


def class_weights(labels: Flags) -> Floats:
    """Weights that make the classes' sizes irrelevant, and average 1."""
    weights = np.where(labels, 1 / labels.sum(), HAM_COST / (~labels).sum())
    return np.asarray(weights / weights.mean())


def regress(rows: Floats, labels: Flags) -> Any:
    regression = LogisticRegression(C=1 / PENALTY, solver="newton-cholesky")
    return regression.fit(rows, labels, sample_weight=class_weights(labels))


class Stacker:
    def fit(self, X: ArrayLike, y: ArrayLike, names: Sequence[str] | None = None) -> Self:
        rows, labels = np.asarray(X, dtype=np.float64), np.asarray(y, dtype=bool)
        standardize = Standardizer(rows, names)
        regression = regress(standardize(rows), labels)
        weights = regression.coef_[0] * standardize.scale
        bias = regression.intercept_[0] - weights @ standardize.centre
        self.classes_, self.n_features_in_ = regression.classes_, rows.shape[1]
        self.served_ = BoundedLinear(standardize.low, standardize.high, weights, bias)
        return self

    def export(self) -> BoundedLinear:
        return self.served_

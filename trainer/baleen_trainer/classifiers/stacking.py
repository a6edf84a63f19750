"""The default classifier: logistic regression over the evidence, corrected by other columns.

Good evidence leaves few mistakes to learn from, so the weights are held back, and those of the
other columns harder still. Those columns are also cut off at the range of ordinary mail, so that
repeating a word can't outweigh the evidence.

Padding spam with ordinary text dilutes every column that reads the whole text. A second
regression therefore reads none of those, and takes over where it outscores all ham.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from baleen_core.classifiers.bounded import BoundedLinear
from baleen_core.columns import VIEWS
from baleen_core.columns.groups.evidence import PASSAGE
from baleen_core.columns.weights import Floats
from baleen_trainer.classifiers.binary import BinaryClassifier, Labels
from baleen_trainer.folds import Flags

PENALTY = 3.0
OTHER_COLUMNS = 0.25  # their scale beside the evidence's
ORDINARY = 0.99  # the quantile at which they are cut off
_UNBOUNDED = 1e6

UNDILUTED = (PASSAGE, "evidence:headers", "evidence:header_words", "evidence:markup")
# Newsletters have spammy passages too. So the second regression counts only where it is this sure
# and above nearly all ham. It then gives about the log-odds of a threshold, and its two slopes make
# it fall away fast below that point and rise slowly above.
GUARD_SURE, GUARD_QUANTILE, GUARD_ODDS = 5.0, 0.999, 3.0
GUARD_SLOPES = (10.0, 0.5)


class Standardizer:
    """Bounds and scales columns, so that one penalty suits them all."""

    def __init__(self, rows: Floats, names: Sequence[str]) -> None:
        self.is_evidence = np.array([name in VIEWS for name in names])
        low, high = np.quantile(rows, [1 - ORDINARY, ORDINARY], axis=0)
        self.low = np.where(self.is_evidence, -_UNBOUNDED, low)
        self.high = np.where(self.is_evidence, _UNBOUNDED, high)
        bounded = rows.clip(self.low, self.high)
        self.centre, spread = bounded.mean(axis=0), bounded.std(axis=0)
        weight = np.where(self.is_evidence | ~self.is_evidence.any(), 1.0, OTHER_COLUMNS)
        self.scale = np.where(spread > 1e-6, weight / np.maximum(spread, 1e-6), 0.0)

    def __call__(self, rows: Floats) -> Floats:
        return np.asarray((rows.clip(self.low, self.high) - self.centre) * self.scale)


def class_weights(labels: Flags) -> Floats:
    """Weights that make the classes' sizes irrelevant, and average 1."""
    return np.asarray(len(labels) / 2 / np.where(labels, labels.sum(), (~labels).sum()))


def regress(rows: Floats, labels: Flags) -> Any:
    regression = LogisticRegression(C=1 / PENALTY, solver="newton-cholesky")
    return regression.fit(rows, labels, sample_weight=class_weights(labels))


class Stacker(BinaryClassifier):
    """`names` say which columns are evidence. Without them, all columns are treated alike."""

    def __init__(self, names: Sequence[str] | None = None) -> None:
        self.names = names

    def _learn(self, rows: Floats, positive: Labels) -> None:
        names = self.names or [""] * rows.shape[1]
        standardize = Standardizer(rows, names)
        standard = standardize(rows)
        regression = regress(standard * np.not_equal(names, PASSAGE), positive)
        weights, bias = regression.coef_, regression.intercept_
        if PASSAGE in names:
            undiluted = standard * np.isin(names, UNDILUTED)
            guard = regress(undiluted, positive)
            ham = guard.decision_function(undiluted[~positive])
            top = max(float(np.quantile(ham, GUARD_QUANTILE, method="higher")), GUARD_SURE)
            slopes = np.array(GUARD_SLOPES)
            weights = np.vstack([weights, np.outer(slopes, guard.coef_)])
            bias = np.append(bias, GUARD_ODDS + slopes * (guard.intercept_ - top))
        weights = weights * standardize.scale
        bias = bias - weights @ standardize.centre
        self.served_ = BoundedLinear(standardize.low, standardize.high, weights, bias)

    def _decide(self, rows: Floats) -> Floats:
        return self.served_.decide(rows)

    def export(self) -> BoundedLinear:
        return self.served_

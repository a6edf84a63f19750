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

from baleen_core.columns import ACCUSING, EXCUSING, LEAST, STRONG, UNDILUTED, VIEWS
from baleen_core.columns.groups.evidence import PASSAGE
from baleen_core.columns.weights import Floats
from baleen_core.model.classifiers.bounded import BoundedLinear
from baleen_trainer.classifiers.binary import BinaryClassifier, Labels
from baleen_trainer.folds import Flags

PENALTY = 3.0  # It divides the rows' weights: scikit-learn's own setting changes its name in 1.10.
OTHER_COLUMNS = 0.25  # their scale beside the evidence's
ORDINARY = 0.99  # the quantile at which they are cut off
_UNBOUNDED = 1e6

# Wanted mail has spammy passages too. So the second regression counts only where it is this sure,
# and this far above the first, as padding makes it. It must be surer still the worse it fits the
# site's mail than the first does, as where headers say little.
GUARD_SURE, GUARD_LEAD, GUARD_DOUBT = 2.75, 1.0, 3.5
# It then gives about the log-odds of a threshold. It rises slowly above, and falls fast below.
GUARD_ODDS, GUARD_RISE, GUARD_FALL = 3.75, 0.5, 10.0


class Standardizer:
    """Bounds and scales columns, so that one penalty suits them all."""

    def __init__(self, rows: Floats, names: Sequence[str]) -> None:
        self.is_evidence = np.array([name in VIEWS for name in names])
        low, high = np.quantile(rows, [1 - ORDINARY, ORDINARY], axis=0)
        self.low = np.where(self.is_evidence, -_UNBOUNDED, low)
        self.high = np.where(self.is_evidence, _UNBOUNDED, high)
        bounded = rows.clip(self.low, self.high)
        self.centre, spread = bounded.mean(axis=0), bounded.std(axis=0)
        weight = np.where(np.isin(names, STRONG) | ~self.is_evidence.any(), 1.0, OTHER_COLUMNS)
        self.scale = np.where(spread > 1e-6, weight / np.maximum(spread, 1e-6), 0.0)

    def __call__(self, rows: Floats) -> Floats:
        return np.asarray((rows.clip(self.low, self.high) - self.centre) * self.scale)


def class_weights(labels: Flags) -> Floats:
    """Weights that make the classes' sizes irrelevant, and average 1."""
    return np.asarray(len(labels) / 2 / np.where(labels, labels.sum(), (~labels).sum()))


def regress(rows: Floats, labels: Flags) -> Any:
    regression = LogisticRegression(solver="newton-cholesky")
    return regression.fit(rows, labels, sample_weight=class_weights(labels) / PENALTY)


def _coefficients(rows: Floats, labels: Flags, signs: Floats) -> Floats:
    """The weights, and then the bias. A column gets none that would go against its sign."""
    regression = regress(rows, labels)
    while (contrary := (signs * regression.coef_[0] < 0) & rows.any(axis=0)).any():
        rows = rows * ~contrary
        regression = regress(rows, labels)
    return np.append(regression.coef_, regression.intercept_)


def _guarding(first: Floats, guard: Floats, rows: Floats, labels: Flags) -> list[Floats]:
    """Three sums, of which the lowest is the guard's decision."""

    def loss(sum_: Floats) -> float:
        against = (rows @ sum_[:-1] + sum_[-1]) * np.where(labels, -1, 1)
        return float(class_weights(labels) @ np.logaddexp(0, against))

    one = np.eye(len(guard))[-1]
    excess = guard - one * (GUARD_SURE + GUARD_DOUBT * max(np.log(loss(guard) / loss(first)), 0))
    rising, lead = GUARD_ODDS * one + GUARD_RISE * excess, guard - first - GUARD_LEAD * one
    return [rising, GUARD_ODDS * one + GUARD_FALL * excess, rising + GUARD_FALL * lead]


class Stacker(BinaryClassifier):
    """`names` say which columns are evidence. Without them, all columns are treated alike."""

    def __init__(self, names: Sequence[str] | None = None) -> None:
        self.names = names

    def _learn(self, rows: Floats, positive: Labels) -> None:
        names = self.names or [""] * rows.shape[1]
        standardize = Standardizer(rows, names)
        standard = standardize(rows)
        signs = np.isin(names, ACCUSING) * 1.0 - np.isin(names, EXCUSING)
        sums = [_coefficients(standard * np.not_equal(names, PASSAGE), positive, signs)]
        least = np.array([LEAST.get(name, 0.0) for name in names])
        least = np.append(least / np.where(standardize.scale, standardize.scale, np.inf), 0.0)
        sums[0] = np.where(abs(least) > abs(sums[0]), least, sums[0])
        if PASSAGE in names:
            guard = _coefficients(standard * np.isin(names, UNDILUTED), positive, signs)
            guard = np.where(abs(least) > abs(guard), least, guard)
            sums += _guarding(sums[0], guard, standard, positive)
        weights = np.array(sums)[:, :-1] * standardize.scale
        bias = np.array(sums)[:, -1] - weights @ standardize.centre
        self.served_ = BoundedLinear(standardize.low, standardize.high, weights, bias)

    def _decide(self, rows: Floats) -> Floats:
        return self.served_.decide(rows)

    def export(self) -> BoundedLinear:
        return self.served_

"""How good a mask is. Each fitness takes a mask in each row and gives costs; lower is better.

The first two read the rows once, so that trying a mask costs the same however much mail there is.
"""

from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from scipy.linalg.lapack import dposv
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold, cross_val_score

from baleen_trainer.classifiers.scaling import fit_scaling
from baleen_trainer.optimizers.search import Floats
from baleen_trainer.selectors.search import Masks

Classes = NDArray[np.intp]

# Keeps the least-squares problem solvable when columns are constant or copies of one another.
RIDGE = 1e-3
FOLDS = 3
# What keeping every column costs a cross-validated mask, as a share of the rows misjudged.
SIZE_COST = 0.01


def correlations(rows: Floats, classes: Classes) -> tuple[Floats, Floats]:
    """Pearson's r between the columns' logarithms, and of those with each class but the first."""
    columns = rows.astype(np.float64, copy=False)
    columns = fit_scaling(columns, logarithm=True).apply(columns)
    targets = (classes[:, None] == np.arange(1, max(classes.max(), 1) + 1)).astype(np.float64)
    targets = fit_scaling(targets, logarithm=False).apply(targets)
    return columns.T @ columns / len(rows), columns.T @ targets / len(rows)


class LeastSquares:
    """The share of the label's variance that a linear fit to the mask's columns would miss.

    It is estimated for unseen rows by generalised cross-validation, so a column that adds only
    what chance would add makes a mask worse.
    """

    def __init__(self, rows: Floats, classes: Classes) -> None:
        self._between, self._with_label = correlations(rows, classes)
        self._between[np.diag_indices_from(self._between)] += RIDGE
        self._n_rows = len(rows)

    def __call__(self, masks: Masks) -> Floats:
        missed = np.array([self._missed(mask.nonzero()[0]) for mask in masks])
        spent = masks.sum(axis=1)
        # With more columns than rows any labels can be fitted, and only fewer columns help.
        freedom = np.maximum(1 - spent / self._n_rows, 1 / (spent + 1))
        costs: Floats = missed / freedom**2
        return costs

    def _missed(self, kept: NDArray[np.intp]) -> float:
        with_label = self._with_label.take(kept, axis=0)
        between = self._between.take(kept, axis=0).take(kept, axis=1)
        _, weights, _ = dposv(between.T, with_label, lower=True, overwrite_a=True)
        return float(1 - np.vdot(weights, with_label) / with_label.shape[1])


class Correlation:
    """One minus Hall's merit: high correlation with the label, and low among the columns.

    A plain sum of correlations would always be largest with every column on.
    """

    def __init__(self, rows: Floats, classes: Classes) -> None:
        between, with_label = correlations(rows, classes)
        self._between = np.abs(between)
        np.fill_diagonal(self._between, 1)
        self.relevance = np.abs(with_label).mean(axis=1)

    def __call__(self, masks: Masks) -> Floats:
        on = masks.astype(np.float64)
        redundancy = ((on @ self._between) * on).sum(axis=1)
        costs: Floats = 1 - on @ self.relevance / np.sqrt(redundancy)
        return costs


class CrossValidated:
    """The cross-validated error of a classifier on the mask's columns, spread by joblib."""

    def __init__(
        self, estimator: Any, rows: Floats, classes: Classes, *, seed: int, n_jobs: int | None
    ) -> None:
        self._estimator = clone(estimator)
        seeds = [name for name in self._estimator.get_params() if name.endswith("random_state")]
        self._estimator.set_params(**dict.fromkeys(seeds, seed))
        self._rows = rows
        self._classes = classes
        self._folds = StratifiedKFold(FOLDS, shuffle=True, random_state=seed)
        self._n_jobs = n_jobs

    def __call__(self, masks: Masks) -> Floats:
        accuracies = Parallel(self._n_jobs)(
            delayed(cross_val_score)(
                self._estimator, self._rows[:, mask], self._classes, cv=self._folds
            )
            for mask in masks
        )
        costs: Floats = 1 - np.mean(accuracies, axis=1) + SIZE_COST * masks.mean(axis=1)
        return costs

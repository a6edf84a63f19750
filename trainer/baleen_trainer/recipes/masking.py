"""The default selector: a swarm searches for the mask that is best near the budget, for its cost."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from scipy.special import expit

from baleen_core.columns import group_of
from baleen_core.columns.evidence import Floats
from baleen_trainer.recipes import stacking
from baleen_trainer.selectors.search import Masks, search_mask
from baleen_trainer.training.blocks import HOLDOUT, Flags, time_blocks

RUNS, POPULATION, GENERATIONS = 4, 16, 20
MAX_ROWS = 20_000
# What a column must take off the loss, as a share of it, to pay for its CPU and for the chance
# that it only fits these folds. Columns that count words share a further cost.
COLUMN_COST = 0.03
EVIDENCE_COST = 0.0
WORDING_COST = 0.05
# The loss of a few mistakes. Gains smaller than this are noise, however clean the mail is.
LOSS_FLOOR = 5.0
FALSE_POSITIVE_COST = 4.0


class BudgetFitness:
    """The out-of-fold loss of the default classifier on a mask, plus the cost of its columns.

    Each fold's regression is expanded to second order around the fit on the evidence alone, so
    that a mask costs one small linear solve for each fold, not a fit.
    """

    def __init__(self, rows: Floats, labels: Flags, names: Sequence[str]) -> None:
        standardize = stacking.Standardizer(rows, names)
        rows = np.column_stack([standardize(rows), np.ones(len(rows))])
        self.start: Masks = standardize.is_evidence | ~standardize.is_evidence.any()
        self._costs = np.where(standardize.is_evidence, EVIDENCE_COST, COLUMN_COST)
        self._wording = np.array([group_of(name) in ("spambase", "keywords") for name in names])
        blocks = time_blocks(labels, HOLDOUT)
        weights = stacking.class_weights(labels)
        self._folds = []
        for block in range(HOLDOUT):
            held = blocks == block
            curvature, slope = self._expand(rows[~held], labels[~held])
            signs = np.where(labels[held], -1.0, 1.0)
            costs = weights[held] * np.where(labels[held], 1.0, FALSE_POSITIVE_COST)
            self._folds.append(
                (curvature, slope, (rows[held] * signs[:, None]).T.copy(), signs, costs)
            )

    def _expand(self, rows: Floats, labels: Flags) -> tuple[Floats, Floats]:
        base = rows[:, :-1][:, self.start]
        logits = stacking.regress(base, labels).decision_function(base)
        chances, weights = expit(logits), stacking.class_weights(labels)
        spread = weights * chances * (1 - chances)
        penalty = np.append(np.full(len(self.start), stacking.PENALTY), 1e-9)
        curvature = (rows.T * spread) @ rows + np.diag(penalty)
        return curvature, rows.T @ (spread * logits + weights * (labels - chances))

    def __call__(self, masks: Masks) -> Floats:
        return np.array(
            [np.log(self._loss(mask) + LOSS_FLOOR) + self._cost(mask) for mask in masks]
        )

    def _cost(self, mask: Masks) -> float:
        return float(self._costs @ mask + WORDING_COST * (self._wording @ mask))

    def _loss(self, mask: Masks) -> float:
        kept = np.flatnonzero(np.append(mask, True))
        loss = 0.0
        for curvature, slope, wrongness, signs, costs in self._folds:
            weights = np.linalg.solve(curvature[np.ix_(kept, kept)], slope[kept])
            # Costing false positives more moves the point that matters up to their odds.
            errors = weights @ wrongness[kept] - signs * np.log(FALSE_POSITIVE_COST)
            loss += float(costs @ np.logaddexp(0, errors))
        return loss


class BudgetSelector:
    """Keeps the best mask of several searches, each of which starts from the evidence alone."""

    def __init__(self, optimizer: str, seed: int) -> None:
        self.optimizer, self.seed = optimizer, seed

    def fit(self, X: ArrayLike, y: ArrayLike, names: Sequence[str]) -> Self:
        rows, labels = np.asarray(X, dtype=np.float64), np.asarray(y, dtype=bool)
        newest = np.sort(
            np.concatenate([np.flatnonzero(labels == c)[-MAX_ROWS // 2 :] for c in (False, True)])
        )
        fitness = BudgetFitness(rows[newest], labels[newest], names)
        runs = Parallel(n_jobs=-1, prefer="threads")(
            delayed(search_mask)(
                self.optimizer,
                fitness,
                rows.shape[1],
                population=POPULATION,
                generations=GENERATIONS,
                seed=self.seed * RUNS + run,
                start=fitness.start[np.newaxis],
            )
            for run in range(RUNS)
        )
        self.mask_: Masks = min(runs, key=lambda run: run.fitness).mask
        self.history_: list[float] = np.min([run.history for run in runs], axis=0).tolist()
        return self

    def get_support(self) -> Masks:
        return self.mask_

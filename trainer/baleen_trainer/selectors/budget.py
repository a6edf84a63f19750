"""The default selector: a swarm seeks the cheap mask that is best near the budget."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from baleen_core.columns import GROUPS, LEAST, group_of
from baleen_core.columns.group import Group
from baleen_core.columns.groups.evidence import PASSAGE
from baleen_core.columns.weights import Floats
from baleen_trainer.classifiers import stacking
from baleen_trainer.classifiers.binary import draw_seed
from baleen_trainer.folds import HOLDOUT, Flags, time_blocks
from baleen_trainer.selectors.base import Selector
from baleen_trainer.selectors.search import Masks, search_mask

RUNS, POPULATION, GENERATIONS = 2, 16, 40
MAX_ROWS_EACH = 10_000
# The loss of a few mistakes. Gains smaller than this are noise, however clean the mail is.
LOSS_FLOOR = 5.0
FALSE_POSITIVE_COST = 4.0


class _Fold:
    """One fold's regression, expanded to second order around the fit on the `base` columns, so
    that a mask costs one small linear solve and not a fit. The last column is all ones."""

    def __init__(self, rows: Floats, labels: Flags, held: Flags, base: Masks) -> None:
        learned, known = rows[~held], labels[~held]
        columns = learned[:, :-1][:, base]
        odds = stacking.regress(columns, known).decision_function(columns)
        chances, weights = expit(odds), stacking.class_weights(known)
        spread = weights * chances * (1 - chances)
        penalty = np.append(np.full(len(base), stacking.PENALTY), 1e-9)
        self._curvature = (learned.T * spread) @ learned + np.diag(penalty)
        self._slope = learned.T @ (spread * odds + weights * (known - chances))

        self._columns = rows[held].T.copy()
        self._signs = np.where(labels[held], -1.0, 1.0)
        costs = np.where(labels[held], 1.0, FALSE_POSITIVE_COST)
        self._costs = costs * stacking.class_weights(labels)[held]

    def loss(self, kept: Masks) -> float:
        weights = np.linalg.solve(self._curvature[kept][:, kept], self._slope[kept])
        # Costing false positives more moves the point that matters up to their odds.
        odds = weights @ self._columns[kept] - np.log(FALSE_POSITIVE_COST)
        return float(self._costs @ np.logaddexp(0, self._signs * odds))


class BudgetFitness:
    """The out-of-fold loss of the default classifier on a mask, plus the cost of its columns."""

    def __init__(self, rows: Floats, labels: Flags, names: Sequence[str]) -> None:
        standardize = stacking.Standardizer(rows, names)
        groups = [GROUPS.get(group_of(name) or "") for name in names]
        prices = np.array([group.price if group else Group.price for group in groups])
        cheap = np.array([group is not None and group.price <= Group.price for group in groups])
        self.varies: Masks = standardize.scale > 0
        # Labelled mail isn't padded on purpose, so no loss can show what the passage is worth.
        passage = np.equal(names, PASSAGE)
        self.forced: Masks = passage | np.isin(names, list(LEAST))
        base = standardize.is_evidence | ~standardize.is_evidence.any()
        self.starts: Masks = np.array([base, base | cheap])
        self._costs = prices if standardize.is_evidence.any() else np.full_like(prices, Group.price)
        rows = np.column_stack([standardize(rows) * ~passage, np.ones(len(rows))])
        blocks = time_blocks(labels, HOLDOUT)
        self._folds = [_Fold(rows, labels, blocks == block, base) for block in range(HOLDOUT)]

    def complete(self, masks: Masks) -> Masks:
        return (masks | self.forced) & self.varies

    def __call__(self, masks: Masks) -> Floats:
        masks = self.complete(masks)
        with_bias = np.column_stack([masks, np.ones(len(masks), dtype=bool)])
        losses = np.array([sum(fold.loss(kept) for fold in self._folds) for kept in with_bias])
        return np.asarray(np.log(losses + LOSS_FLOOR) + masks @ self._costs)


class BudgetSelector(Selector):
    """Keeps the best mask of a few searches, which start from the evidence.

    Rows are oldest first, and the last class is spam. `names` give each column its group's price.
    """

    def __init__(
        self,
        optimizer: str = "woa",
        *,
        names: Sequence[str] | None = None,
        random_state: Any = None,
    ) -> None:
        self.optimizer = optimizer
        self.names = names
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, classes = validate_data(self, X, y, dtype=np.float64, ensure_min_samples=HOLDOUT)
        check_classification_targets(classes)
        labels = classes == np.unique(classes)[-1]
        names = self.names or [""] * rows.shape[1]
        given = self.random_state
        seed = given if isinstance(given, int) else draw_seed(given)
        newest = np.zeros(len(labels), dtype=bool)
        for label in (False, True):
            newest[np.flatnonzero(labels == label)[-MAX_ROWS_EACH:]] = True
        fitness = BudgetFitness(rows[newest], labels[newest], names)
        runs = Parallel(n_jobs=-1, prefer="threads")(
            delayed(search_mask)(
                self.optimizer,
                fitness,
                len(names),
                population=POPULATION,
                generations=GENERATIONS,
                seed=seed * RUNS + run,
                start=fitness.starts,
            )
            for run in range(RUNS)
        )
        best = min(runs, key=lambda run: run.fitness).mask
        self.support_ = fitness.complete(best) if fitness.complete(best).any() else best
        self.history_: list[float] = np.min([run.history for run in runs], axis=0).tolist()
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

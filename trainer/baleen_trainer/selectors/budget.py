"""The default selector: a swarm seeks a mask that is cheap, and accurate near the threshold."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from baleen_core.columns import GROUPS, group_of
from baleen_core.columns.group import Group
from baleen_core.columns.groups.evidence import PASSAGE, TEXT
from baleen_core.columns.weights import Floats
from baleen_trainer import tuning
from baleen_trainer.classifiers.binary import draw_seed
from baleen_trainer.classifiers.stacking import Design, Prior, balanced, regress
from baleen_trainer.folds import HOLDOUT, Flags, time_blocks
from baleen_trainer.selectors.base import Selector
from baleen_trainer.selectors.search import Masks, search_mask

RUNS, POPULATION, GENERATIONS = 2, 16, 40
MAX_ROWS_EACH = 10_000


class _Fold:
    """Estimates the default regression's loss on one held-out block, for any mask.

    It expands the fit on the `base` columns to second order, so that a mask costs one small linear
    solve and not a fit. The last column is all ones.
    """

    def __init__(self, rows: Floats, labels: Flags, held: Flags, base: Prior, full: Prior) -> None:
        learned, spam = rows[~held], labels[~held].astype(float)
        weights = balanced(spam, np.ones(len(spam)))
        odds = learned @ regress(learned, spam, weights, base)
        chances, known, rows = expit(odds), rows @ full.start, rows * full.spread
        learned, spread = rows[~held], weights * chances * (1 - chances)
        self._curvature = (learned.T * spread) @ learned + np.eye(rows.shape[1])
        self._slope = learned.T @ (spread * (odds - known[~held]) + weights * (spam - chances))

        self._columns = rows[held].T.copy()
        # Costing false positives more moves the point that matters up to their odds.
        self._known = known[held] - np.log(tuning.FALSE_POSITIVE_COST)
        self._signs = np.where(labels[held], -1.0, 1.0)
        costs = np.where(labels[held], 1.0, tuning.FALSE_POSITIVE_COST)
        self._costs = costs * balanced(labels.astype(float), np.ones(len(labels)))[held]

    def loss(self, kept: Masks) -> float:
        moves = np.linalg.solve(self._curvature[kept][:, kept], self._slope[kept])
        odds = self._known + moves @ self._columns[kept]
        return float(self._costs @ np.logaddexp(0, self._signs * odds))


class BudgetFitness:
    """The out-of-fold loss of the default classifier on a mask, plus the cost of its columns."""

    def __init__(
        self, rows: Floats, labels: Flags, names: Sequence[str], general: Mapping[str, float]
    ) -> None:
        design = Design(rows, names, general)
        groups = [GROUPS.get(group_of(name) or "") for name in names]
        pairs = zip(groups, names, strict=True)
        prices = np.array([group.price_of(name) if group else Group.price for group, name in pairs])
        cheap = np.array([group is not None for group in groups]) & (prices <= Group.price)
        columns, has_evidence = design(rows), design.is_evidence.any()
        self.varies: Masks = columns[:, :-1].std(axis=0) > 0
        # No loss on the site's mail can show what these are worth: the general model's columns on
        # mail unlike the site's, and the passage on mail that is padded on purpose.
        self.forced: Masks = np.isin(names, [*general, *TEXT])
        base = design.is_evidence | self.forced | ~has_evidence
        self.starts: Masks = np.array([base, base | cheap])
        self._costs = prices if has_evidence else np.full_like(prices, Group.price)
        weighed = np.not_equal(names, PASSAGE)
        priors, blocks = (
            (design.only(base & weighed), design.only(weighed)),
            time_blocks(labels, HOLDOUT),
        )
        self._folds = [_Fold(columns, labels, blocks == n, *priors) for n in range(HOLDOUT)]

    def complete(self, masks: Masks) -> Masks:
        """Add the forced columns to the masks, and drop those that never vary."""
        return masks & self.varies | self.forced

    def __call__(self, masks: Masks) -> Floats:
        masks = self.complete(masks)
        with_bias = np.column_stack([masks, np.ones(len(masks), dtype=bool)])
        losses = np.array([sum(fold.loss(kept) for fold in self._folds) for kept in with_bias])
        return np.asarray(np.log(losses + tuning.LOSS_FLOOR) + masks @ self._costs)


class BudgetSelector(Selector):
    """Keeps the best mask of a few searches, which start from the evidence.

    Rows are oldest first, and the last class is spam. `names` give each column its price,
    and the columns of the `general` model are always kept.
    """

    def __init__(
        self,
        optimizer: str = "woa",
        *,
        names: Sequence[str] | None = None,
        general: Mapping[str, float] | None = None,
        random_state: Any = None,
    ) -> None:
        self.optimizer = optimizer
        self.names = names
        self.general = general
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
        fitness = BudgetFitness(rows[newest], labels[newest], names, self.general or {})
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

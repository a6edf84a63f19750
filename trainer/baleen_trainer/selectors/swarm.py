"""The swarm selector: an optimizer searches for the mask, and several runs can vote on it."""

from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from baleen_trainer.classifiers.binary import draw_seed
from baleen_trainer.optimizers.search import Floats
from baleen_trainer.selectors.base import Selector
from baleen_trainer.selectors.fitness import Classes, Correlation, CrossValidated, LeastSquares
from baleen_trainer.selectors.search import MaskFitness, search_mask


class SwarmSelector(Selector):
    """Keeps the columns that at least half of the `runs` chose, or else the `keep` most chosen.

    `fitness` is `"least-squares"`, `"correlation"`, or a classifier to cross-validate on each
    mask. `keep` is a number of columns or, as a float, a share of them. After `fit`, `votes_`
    counts the runs that chose each column, and `history_` is their mean best cost by generation.
    """

    def __init__(
        self,
        optimizer: str = "woa",
        *,
        fitness: Any = "least-squares",
        runs: int = 1,
        keep: int | float | None = None,
        population: int = 30,
        generations: int = 100,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.optimizer = optimizer
        self.fitness = fitness
        self.runs = runs
        self.keep = keep
        self.population = population
        self.generations = generations
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        if self.runs < 1:
            raise ValueError("runs must be at least 1")
        rows, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        classes = np.unique(labels, return_inverse=True)[1]
        seed = draw_seed(self.random_state)
        fitness = self._fitness(rows, classes, seed)
        # A lone run stays in this process, which leaves the cores to its fitness.
        found = Parallel(self.n_jobs if self.runs > 1 else 1)(
            delayed(search_mask)(
                self.optimizer,
                fitness,
                rows.shape[1],
                population=self.population,
                generations=self.generations,
                seed=seed + run,
            )
            for run in range(self.runs)
        )
        self.votes_ = np.sum([run.mask for run in found], axis=0)
        self.history_ = np.mean([run.history for run in found], axis=0).tolist()
        # Among columns with equal votes, the one that tells most by itself comes first.
        alone = Correlation(rows, classes).relevance
        self._keep_first(np.lexsort((-alone, -self.votes_)), self._number_kept())
        return self

    def _fitness(self, rows: Floats, classes: Classes, seed: int) -> MaskFitness:
        if not isinstance(self.fitness, str):
            return CrossValidated(self.fitness, rows, classes, seed=seed, n_jobs=self.n_jobs)
        if self.fitness == "least-squares":
            return LeastSquares(rows, classes)
        if self.fitness == "correlation":
            return Correlation(rows, classes)
        raise ValueError(f"unknown fitness {self.fitness!r}")

    def _number_kept(self) -> int:
        if self.keep is None:
            return max(1, int((2 * self.votes_ >= self.runs).sum()))
        if isinstance(self.keep, float):
            return int(np.ceil(self.keep * len(self.votes_)))
        return self.keep

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

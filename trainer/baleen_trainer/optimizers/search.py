"""The interface between an optimizer and its problem.

An optimizer is a function of one `Search`. It proposes positions in the box [-1, 1]^n, a whole
population at a time, until the budget of evaluations is spent. It knows nothing of what they
mean, so one implementation serves masks, network weights and hyperparameters.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
# From (members, n) positions to one cost for each; lower is better. It may amend the positions
# in place, and the optimizer then goes on from the amended ones.
Fitness = Callable[[Floats], Floats]

LOW, HIGH = -1.0, 1.0
SPAN = HIGH - LOW
# Differential evolution needs three members beside the one that it changes.
MIN_POPULATION = 4


class Search:
    """One run: its random numbers, its budget, and the best position so far.

    The budget is `population * generations` evaluations for every optimizer, however it spends
    them, and `history` gets the best cost after each `population` of them.
    """

    def __init__(
        self,
        fitness: Fitness,
        dimensions: int,
        *,
        population: int,
        generations: int,
        rng: np.random.Generator,
        start: Floats | None = None,
    ) -> None:
        if population < MIN_POPULATION:
            raise ValueError(f"the population must be at least {MIN_POPULATION}")
        if dimensions < 1 or generations < 1:
            raise ValueError("a search needs at least one dimension and one generation")
        self._fitness = fitness
        self._start = np.empty((0, dimensions)) if start is None else start
        self.rng = rng
        self.dimensions = dimensions
        self.population = max(population, len(self._start))
        self.budget = self.population * generations
        self.evaluations = 0
        self.best: Floats = np.zeros(dimensions)
        self.best_cost = np.inf
        self.history: list[float] = []

    @property
    def running(self) -> bool:
        return self.evaluations < self.budget

    @property
    def progress(self) -> float:
        """The share of the budget that is spent."""
        return self.evaluations / self.budget

    def scatter(self, members: int) -> Floats:
        """Positions drawn evenly from the box."""
        return self.rng.uniform(LOW, HIGH, (members, self.dimensions))

    def begin(self) -> tuple[Floats, Floats]:
        """The first population, led by the given starting positions, and its costs."""
        positions = self.scatter(self.population)
        positions[: len(self._start)] = self._start
        return positions, self.evaluate(positions)

    def evaluate(self, positions: Floats) -> Floats:
        """Clip `positions` to the box, in place, and return their costs.

        Members past the end of the budget cost infinity, as do those whose fitness is NaN.
        """
        positions.clip(LOW, HIGH, out=positions)
        costs = np.full(len(positions), np.inf)
        paid = min(len(positions), self.budget - self.evaluations)
        if paid:
            costs[:paid] = np.fmin(self._fitness(positions[:paid]), np.inf)
            self._record(positions[:paid], costs[:paid])
        return costs

    def _record(self, positions: Floats, costs: Floats) -> None:
        to_generation_end = self.population - self.evaluations % self.population
        for end in range(to_generation_end, len(costs) + 1, self.population):
            self.history.append(float(min(self.best_cost, costs[:end].min())))
        self.evaluations += len(costs)
        leader = costs.argmin()
        if costs[leader] < self.best_cost:
            self.best, self.best_cost = positions[leader].copy(), float(costs[leader])


Optimizer = Callable[[Search], None]

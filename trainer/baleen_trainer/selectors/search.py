"""Search for a mask with any optimizer.

A column is on when its coordinate is positive, except under binary differential evolution, which
has its own rule. The fitness sees each mask once, and never the empty one.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from baleen_trainer.optimizers import minimize
from baleen_trainer.optimizers.search import HIGH, LOW, Floats

Masks = NDArray[np.bool_]
MaskFitness = Callable[[Masks], Floats]

# The gene that the top of the box stands for: it turns a column on 99.3% of the time.
LARGEST_GENE = 5.0


@dataclass(frozen=True, eq=False)
class Found:
    """The best mask, its fitness, and the best fitness by generation."""

    mask: Masks
    fitness: float
    history: list[float]


def search_mask(
    optimizer: str,
    fitness: MaskFitness,
    n: int,
    *,
    population: int,
    generations: int,
    seed: int,
    start: Masks | None = None,
) -> Found:
    """Find the mask of `n` columns with the lowest `fitness`, which takes a mask in each row.

    The masks in `start` join the first generation, so the result is no worse than any of them.
    """
    rng = np.random.default_rng(seed)
    trials = _Trials(fitness, rng, modulated=optimizer == "bde")
    search = minimize(
        optimizer,
        trials.costs,
        n,
        population=population,
        generations=generations,
        seed=rng,
        start=None if start is None else np.where(start, HIGH, LOW),
    )
    return Found(trials.best(), search.best_cost, search.history)


class _Trials:
    """Turns positions into masks, and remembers the cost of each."""

    def __init__(self, fitness: MaskFitness, rng: np.random.Generator, *, modulated: bool) -> None:
        self._fitness = fitness
        self._rng = rng
        self._modulated = modulated
        self.known: dict[bytes, float] = {}

    def costs(self, positions: Floats) -> Floats:
        masks = self._read(positions)
        self._vary_repeats(masks, positions)
        empty = np.flatnonzero(~masks.any(axis=1))
        masks[empty, positions[empty].argmax(axis=1)] = True

        keys = [mask.tobytes() for mask in masks]
        fresh = {key: member for member, key in enumerate(keys) if key not in self.known}
        if fresh:
            costs = np.fmin(self._fitness(masks[list(fresh.values())]), np.inf)
            self.known.update(zip(fresh, costs.tolist(), strict=True))
        return np.array([self.known[key] for key in keys])

    def best(self) -> Masks:
        return np.frombuffer(min(self.known, key=self.known.__getitem__), dtype=bool).copy()

    def _read(self, positions: Floats) -> Masks:
        # The first generation is read plainly, so that starting masks are tried as given.
        if not (self._modulated and self.known):
            return positions > 0
        genes = LARGEST_GENE * positions.clip(min=0)
        masks: Masks = self._rng.random(genes.shape) >= np.exp(-genes)
        return masks

    def _vary_repeats(self, masks: Masks, positions: Floats) -> None:
        """Flip a column or two of each mask that was tried before, and move its member to match.

        A swarm that has gathered would otherwise spend the rest of its budget on one mask.
        """
        repeats = np.flatnonzero([mask.tobytes() in self.known for mask in masks])
        for members in (repeats, repeats[self._rng.random(len(repeats)) < 0.5]):
            columns = self._rng.integers(masks.shape[1], size=len(members))
            masks[members, columns] ^= True
            positions[members, columns] = np.where(masks[members, columns], HIGH, LOW)

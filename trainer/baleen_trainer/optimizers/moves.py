"""Steps that several optimizers share."""

import math

import numpy as np
from numpy.typing import NDArray

from baleen_trainer.optimizers.search import Floats

Members = NDArray[np.intp]

LEVY_INDEX = 1.5
_LEVY_SPREAD = (
    math.gamma(1 + LEVY_INDEX)
    * math.sin(math.pi * LEVY_INDEX / 2)
    / (math.gamma((1 + LEVY_INDEX) / 2) * LEVY_INDEX * 2 ** ((LEVY_INDEX - 1) / 2))
) ** (1 / LEVY_INDEX)


def levy_flight(rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    """Mostly short steps with a few very long ones, by Mantegna's method."""
    return rng.normal(0, _LEVY_SPREAD, shape) / np.abs(rng.normal(size=shape)) ** (1 / LEVY_INDEX)


def others(rng: np.random.Generator, members: int, count: int) -> Members:
    """`count` rows, which give each member that many partners, distinct and not itself."""
    draws = rng.random((members, members))
    np.fill_diagonal(draws, np.inf)
    return draws.argsort(axis=1)[:, :count].T


def roulette(rng: np.random.Generator, costs: Floats, count: int) -> Members:
    """Draw members, the better the likelier. Only ranks count, so costs may have any scale."""
    shares = np.argsort(np.argsort(-costs, kind="stable")) + 1
    return rng.choice(len(costs), size=count, p=shares / shares.sum())


def keep_better(positions: Floats, costs: Floats, trials: Floats, trial_costs: Floats) -> None:
    """Replace, in place, each member whose trial is at least as good."""
    better = trial_costs <= costs
    positions[better], costs[better] = trials[better], trial_costs[better]


def survivors(
    positions: Floats, costs: Floats, trials: Floats, trial_costs: Floats
) -> tuple[Floats, Floats]:
    """The best of the members and the trials together, as many as the members, best first."""
    all_costs = np.concatenate([costs, trial_costs])
    order = all_costs.argsort(kind="stable")[: len(costs)]
    return np.concatenate([positions, trials])[order], all_costs[order]

"""Differential evolution, rand/1/bin (DE; Storn and Price, 1997).

Binary DE moves in the same way. It differs in how a position is read as a mask, which is the
mask search's business.
"""

import numpy as np

from baleen_trainer.optimizers.moves import keep_better, others
from baleen_trainer.optimizers.search import Search

SCALE = 0.5  # F
CROSSOVER = 0.9  # CR


def de(search: Search) -> None:
    """Cross each member with a mutant of three others, and keep the better of the two."""
    rng = search.rng
    members, costs = search.begin()
    count = len(members)
    while search.running:
        base, plus, minus = members[others(rng, count, 3)]
        crossed = rng.random(members.shape) <= CROSSOVER
        crossed[np.arange(count), rng.integers(search.dimensions, size=count)] = True
        trials = np.where(crossed, base + SCALE * (plus - minus), members)
        keep_better(members, costs, trials, search.evaluate(trials))

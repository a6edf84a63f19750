"""Artificial bee colony (ABC; Karaboga, 2005)."""

import numpy as np

from baleen_trainer.optimizers.moves import Members, roulette
from baleen_trainer.optimizers.search import Floats, Search

LIMIT = 100  # fruitless visits after which a source is given up
# Karaboga's bee changes one coordinate. Akay and Karaboga (2012) let it change others too.
MODIFICATION_RATE = 0.1


def abc(search: Search) -> None:
    """Employed bees visit every food source, onlookers the good ones; scouts replace spent ones."""
    sources, costs = search.begin()
    failures = np.zeros(len(sources), dtype=np.intp)
    while search.running:
        _visit(search, np.arange(len(sources)), sources, costs, failures)
        _visit(search, roulette(search.rng, costs, len(sources)), sources, costs, failures)
        spent = failures.argmax()
        if failures[spent] > LIMIT:
            scout = search.scatter(1)
            costs[spent] = search.evaluate(scout)[0]
            sources[spent], failures[spent] = scout[0], 0


def _visit(
    search: Search, visited: Members, sources: Floats, costs: Floats, failures: Members
) -> None:
    rng, bees = search.rng, len(visited)
    here = sources[visited]
    partners = sources[(visited + rng.integers(1, len(sources), size=bees)) % len(sources)]
    changed = rng.random(here.shape) < MODIFICATION_RATE
    changed[np.arange(bees), rng.integers(search.dimensions, size=bees)] = True
    trials = here + changed * rng.uniform(-1, 1, here.shape) * (here - partners)
    trial_costs = search.evaluate(trials)
    # One at a time, since several onlookers may have chosen the same source.
    for source, trial, cost in zip(visited, trials, trial_costs, strict=True):
        failures[source] = 0 if cost < costs[source] else failures[source] + 1
        if cost <= costs[source]:
            sources[source], costs[source] = trial, cost

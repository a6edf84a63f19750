"""Fruit fly optimization (Pan, 2012) with Lévy flights in place of its random walk (IFFO)."""

import numpy as np

from baleen_trainer.optimizers.moves import levy_flight
from baleen_trainer.optimizers.search import HIGH, LOW, Search

# Each coordinate is a smell: one over a fly's distance from the origin of a plane. Smells are
# positive, so this range of them is stretched over the box.
FAINTEST, STRONGEST = 0.5, 1.0
FIRST_FLIGHT, LAST_FLIGHT = 0.2, 0.005


def iffo(search: Search) -> None:
    """The flies set out from the best place so far, on flights that shorten as time runs out."""
    flies, _ = search.begin()
    while search.running:
        flight = FIRST_FLIGHT * (LAST_FLIGHT / FIRST_FLIGHT) ** search.progress
        outward, across = flight * levy_flight(search.rng, (2, *flies.shape))
        distance = 1 / np.interp(search.best, (LOW, HIGH), (FAINTEST, STRONGEST))
        smells = 1 / np.hypot(distance + outward, across)
        search.evaluate(np.interp(smells, (FAINTEST, STRONGEST), (LOW, HIGH)))

"""Ant colony optimization, in its form for vectors (ACO; Socha and Dorigo, 2008)."""

import numpy as np

from baleen_trainer.optimizers.moves import survivors
from baleen_trainer.optimizers.search import Search

LOCALITY = 0.1  # q: the smaller, the more the ants follow only the best trails
EVAPORATION = 0.85  # xi


def aco(search: Search) -> None:
    """The pheromone is an archive of the best solutions, around which each ant builds its own."""
    rng = search.rng
    archive, costs = search.begin()
    order = costs.argsort(kind="stable")
    archive, costs = archive[order], costs[order]
    size = len(archive)
    pheromone = np.exp(-0.5 * (np.arange(size) / (LOCALITY * size)) ** 2)
    while search.running:
        trails = rng.choice(size, size=size, p=pheromone / pheromone.sum())
        followed, which = np.unique(trails, return_inverse=True)
        spread = np.abs(archive[followed, None] - archive).sum(axis=1) / (size - 1)
        ants = archive[trails] + EVAPORATION * spread[which] * rng.normal(size=archive.shape)
        archive, costs = survivors(archive, costs, ants, search.evaluate(ants))

"""Grasshopper optimization (GOA; Saremi, Mirjalili and Lewis, 2017)."""

import numpy as np
from scipy.spatial.distance import pdist, squareform

from baleen_trainer.optimizers.search import SPAN, Floats, Search

C_MAX, C_MIN = 1.0, 0.00004
ATTRACTION = 0.5  # f
LENGTH_SCALE = 1.5  # l
# The social force repels below 2.079 and fades above 4, so distances are mapped to this range.
NEAREST, FARTHEST = 1.0, 4.0


def goa(search: Search) -> None:
    """Each grasshopper lands near the best position, off by the social forces of the others.

    The forces are weighted at random in each coordinate (the original's r1). Without that the
    swarm never leaves the plane through its first positions, which is fatal to network weights.
    """
    swarm, _ = search.begin()
    while search.running:
        comfort = C_MAX - search.progress * (C_MAX - C_MIN)  # c
        social = search.rng.normal(size=swarm.shape) * _social_forces(swarm)
        swarm = search.best + comfort * (comfort * SPAN / 2 * social)
        search.evaluate(swarm)


def _social_forces(swarm: Floats) -> Floats:
    distances = pdist(swarm)
    mapped = np.interp(distances, (distances.min(), distances.max()), (NEAREST, FARTHEST))
    strengths = ATTRACTION * np.exp(-mapped / LENGTH_SCALE) - np.exp(-mapped)
    apart = distances > 0
    pulls = squareform(np.divide(strengths, distances, out=np.zeros_like(mapped), where=apart))
    forces: Floats = pulls @ swarm - pulls.sum(axis=1, keepdims=True) * swarm
    return forces

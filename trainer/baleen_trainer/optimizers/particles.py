"""Particle swarm optimization (PSO; Kennedy and Eberhart, 1995)."""

import numpy as np

from baleen_trainer.optimizers.moves import keep_better
from baleen_trainer.optimizers.search import SPAN, Search

# The values of Clerc and Kennedy (2002), at which a swarm neither explodes nor stalls.
INERTIA = 0.7298  # w
ATTRACTION = 1.4962  # c1 and c2
TOP_SPEED = SPAN / 4


def pso(search: Search) -> None:
    """Each particle is drawn to its own best position and to the swarm's."""
    rng = search.rng
    particles, own_costs = search.begin()
    own_bests = particles.copy()
    velocities = np.zeros_like(particles)
    while search.running:
        to_own = rng.random(particles.shape) * (own_bests - particles)
        to_swarm = rng.random(particles.shape) * (search.best - particles)
        velocities = INERTIA * velocities + ATTRACTION * (to_own + to_swarm)
        velocities = velocities.clip(-TOP_SPEED, TOP_SPEED)
        particles = particles + velocities
        keep_better(own_bests, own_costs, particles, search.evaluate(particles))

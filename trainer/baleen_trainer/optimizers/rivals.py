"""The optimizers that the GOA paper only compares with, at that paper's settings where it has any.

They are written here because mealpy, which has them all, does not install beside numpy 2.
"""

import numpy as np
from scipy.spatial.distance import pdist, squareform

from baleen_trainer.optimizers.moves import keep_better, levy_flight, others, roulette, survivors
from baleen_trainer.optimizers.search import HIGH, LOW, SPAN, Floats, Search

TINY = 1e-12

# From this share of the budget on, an antlion's trap is narrower by this power of ten.
ALO_NARROWING = ((0.1, 2), (0.5, 3), (0.75, 4), (0.9, 5), (0.95, 6))
ALO_WALK_STEPS = 16


def alo(search: Search) -> None:
    """Ant lion optimizer (Mirjalili, 2015): ants wander in the traps of the elite and another."""
    antlions, costs = search.begin()
    while search.running:
        chosen = antlions[roulette(search.rng, costs, len(antlions))]
        ants = (chosen + _walk(search) + search.best + _walk(search)) / 2
        antlions, costs = survivors(antlions, costs, ants, search.evaluate(ants))


def _walk(search: Search) -> Floats:
    """Where each ant's random walk stands now, scaled to the width of the trap."""
    shape = (ALO_WALK_STEPS, search.population, search.dimensions)
    steps = 2 * search.rng.integers(2, size=shape, dtype=np.int8) - 1
    walks = steps.cumsum(axis=0, dtype=np.int8)
    least, most = walks.min(axis=0), walks.max(axis=0)
    place = (walks[int(search.progress * ALO_WALK_STEPS)] - least) / (most - least)
    powers = [power for start, power in ALO_NARROWING if search.progress > start]
    narrowing = 1 + 10 ** powers[-1] * search.progress if powers else 1
    offsets: Floats = (LOW + SPAN * place) / narrowing
    return offsets


CS_DISCOVERY = 0.25
CS_STEP = 0.01


def cs(search: Search) -> None:
    """Cuckoo search (Yang and Deb, 2009): Lévy flights, then some eggs are found and moved."""
    rng = search.rng
    nests, costs = search.begin()
    while search.running:
        flights = CS_STEP * levy_flight(rng, nests.shape) * rng.normal(size=nests.shape)
        eggs = nests + flights * (nests - search.best)
        keep_better(nests, costs, eggs, search.evaluate(eggs))

        one, another = nests[others(rng, len(nests), 2)]
        found = rng.random(nests.shape) < CS_DISCOVERY
        eggs = nests + found * rng.random((len(nests), 1)) * (one - another)
        keep_better(nests, costs, eggs, search.evaluate(eggs))


# G0 for each coordinate. The usual 100 belongs to a box from -100 to 100.
GSA_GRAVITY = SPAN / 2
GSA_DECAY = 5.0


def gsa(search: Search) -> None:
    """Gravitational search (Rashedi and others, 2009): ever fewer of the best pull the rest."""
    rng = search.rng
    bodies, costs = search.begin()
    velocities = np.zeros_like(bodies)
    while search.running:
        finite = np.isfinite(costs)
        masses = np.full(len(bodies), TINY)
        masses[finite] += costs[finite].max(initial=-np.inf) - costs[finite]
        masses /= masses.sum()
        pulling = max(1, round(len(bodies) * (1 - search.progress)))
        masses[costs.argsort(kind="stable")[pulling:]] = 0

        distances = squareform(pdist(bodies))
        pulls = rng.random(distances.shape) * masses / (distances + TINY) * (distances > 0)
        forces = pulls @ bodies - pulls.sum(axis=1, keepdims=True) * bodies
        gravity = GSA_GRAVITY * np.sqrt(search.dimensions) * np.exp(-GSA_DECAY * search.progress)
        velocities = rng.random(bodies.shape) * velocities + gravity * forces
        bodies = bodies + velocities
        costs = search.evaluate(bodies)


HS_MEMORY_RATE = 0.95
HS_PITCH_RATE = 0.1
HS_BANDWIDTH = 0.05 * SPAN


def hs(search: Search) -> None:
    """Harmony search (Geem and others, 2001): each note is recalled, retuned or made up."""
    rng = search.rng
    memory, costs = search.begin()
    while search.running:
        recalled = _mix(rng, memory, len(memory))
        retuned = rng.random(memory.shape) < HS_PITCH_RATE
        recalled += retuned * rng.uniform(-HS_BANDWIDTH, HS_BANDWIDTH, memory.shape)
        from_memory = rng.random(memory.shape) < HS_MEMORY_RATE
        harmonies = np.where(from_memory, recalled, search.scatter(len(memory)))
        memory, costs = survivors(memory, costs, harmonies, search.evaluate(harmonies))


def _mix(rng: np.random.Generator, members: Floats, count: int) -> Floats:
    """`count` positions that take each coordinate from a member drawn at random."""
    donors = rng.integers(len(members), size=(count, members.shape[1]))
    return np.take_along_axis(members, donors, axis=0)


MBO_RATIO = 5 / 12  # p, and also the butterfly adjusting rate
MBO_PERIOD = 1.2
MBO_MAX_STEP = 1.0
MBO_ELITE = 2


def mbo(search: Search) -> None:
    """Monarch butterflies (Wang and others, 2015): the better land migrates, the other adjusts."""
    rng = search.rng
    swarm, costs = search.begin()
    split = int(np.ceil(MBO_RATIO * len(swarm)))
    while search.running:
        order = costs.argsort(kind="stable")
        first, second = swarm[order[:split]], swarm[order[split:]]
        at_home = rng.random(first.shape) * MBO_PERIOD <= MBO_RATIO
        migrated = np.where(at_home, _mix(rng, first, split), _mix(rng, second, split))

        strides = rng.exponential(2 * search.budget / search.population, (len(second), 1))
        step = MBO_MAX_STEP * strides / len(search.history) ** 2
        flights = step * levy_flight(rng, second.shape) * (rng.random(second.shape) > MBO_RATIO)
        wandered = _mix(rng, second, len(second)) + flights
        adjusted = np.where(rng.random(second.shape) <= MBO_RATIO, search.best, wandered)

        brood = np.concatenate([migrated, adjusted])
        elite = order[:MBO_ELITE]
        swarm, costs = survivors(brood, search.evaluate(brood), swarm[elite], costs[elite])


PBIL_LEARNING_RATE = 0.2
PBIL_TEACHERS = 0.25  # the share of a generation that is learned from
PBIL_MUTATION = 0.005


def pbil(search: Search) -> None:
    """Population-based incremental learning, for vectors (Sebag and Ducoulombier, 1998)."""
    rng = search.rng
    samples, costs = search.begin()
    mean = np.full(search.dimensions, (LOW + HIGH) / 2)
    spread = np.full(search.dimensions, SPAN / 4)
    while search.running:
        teachers = samples[costs.argsort(kind="stable")[: round(PBIL_TEACHERS * len(samples))]]
        spread += PBIL_LEARNING_RATE * (np.sqrt(np.square(teachers - mean).mean(axis=0)) - spread)
        mean += PBIL_LEARNING_RATE * (teachers.mean(axis=0) - mean)
        mutated = rng.random(samples.shape) < PBIL_MUTATION
        drawn = rng.normal(mean, spread, samples.shape)
        samples = np.where(mutated, search.scatter(len(samples)), drawn)
        costs = search.evaluate(samples)


def sca(search: Search) -> None:
    """Sine cosine algorithm (Mirjalili, 2016): members swing ever less about the best position."""
    rng = search.rng
    members, costs = search.begin()
    while search.running:
        angles = rng.uniform(0, 2 * np.pi, members.shape)
        waves = np.where(rng.random(members.shape) < 0.5, np.sin(angles), np.cos(angles))
        gaps = np.abs(rng.uniform(0, 2, members.shape) * search.best - members)
        trials = members + 2 * (1 - search.progress) * waves * gaps
        keep_better(members, costs, trials, search.evaluate(trials))

"""One conformance suite for every optimizer, on vectors and on masks."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baleen_trainer.optimizers import GOA_RIVALS, OPTIMIZERS, minimize
from baleen_trainer.selectors.search import search_mask

every_optimizer = pytest.mark.parametrize("name", OPTIMIZERS)

# Away from the middle of the box, towards which several of these methods drift by themselves.
CENTRE = np.array([0.6, -0.4, 0.7, -0.65, 0.3, 0.5, -0.55, 0.45])
WANTED = np.random.default_rng(0).random(50) < 0.3
BUDGET = {"population": 20, "generations": 100}
SEEDS = range(7)


def sphere(positions):
    return np.square(positions - CENTRE).sum(axis=1)


def rastrigin(positions):
    offsets = 5 * (positions - CENTRE)
    return (offsets**2 + 10 * (1 - np.cos(2 * np.pi * offsets))).sum(axis=1)


def wrong_columns(masks):
    return (masks != WANTED).sum(axis=1).astype(float)


class Recorded:
    def __init__(self, fitness):
        self.fitness = fitness
        self.batches = []

    def __call__(self, batch):
        self.batches.append(batch.copy())
        return self.fitness(batch)

    @property
    def seen(self):
        return np.concatenate(self.batches)


def test_the_papers_optimizers_are_all_there():
    assert set(OPTIMIZERS) == {"bde", "aco", "goa", "iffo", *GOA_RIVALS}
    assert len(GOA_RIVALS) == 11


@every_optimizer
@pytest.mark.parametrize("fitness", [sphere, rastrigin])
def test_beats_random_search_at_equal_evaluations(name, fitness):
    found = [minimize(name, fitness, len(CENTRE), seed=seed, **BUDGET) for seed in SEEDS]
    shape = (found[0].evaluations, len(CENTRE))
    chance = [fitness(np.random.default_rng(seed).uniform(-1, 1, shape)).min() for seed in SEEDS]
    assert np.mean([search.best_cost for search in found]) < 0.8 * np.mean(chance)


@every_optimizer
def test_beats_random_masks_at_equal_evaluations(name):
    found = search_mask(name, wrong_columns, len(WANTED), seed=0, **BUDGET)
    chance = np.random.default_rng(0).random((2000, len(WANTED))) < 0.5
    assert found.fitness < wrong_columns(chance).min()


@every_optimizer
@settings(max_examples=8, deadline=None)
@given(st.integers(1, 6), st.integers(4, 9), st.integers(1, 8), st.integers(0, 2**32))
def test_keeps_to_the_box_and_the_budget(name, dimensions, population, generations, seed):
    fitness = Recorded(lambda positions: np.square(positions - 2).sum(axis=1))
    found = minimize(
        name, fitness, dimensions, population=population, generations=generations, seed=seed
    )
    costs = fitness.fitness(fitness.seen)
    assert len(costs) == population * generations
    assert np.abs(fitness.seen).max() <= 1
    assert found.history == np.minimum.accumulate(costs)[population - 1 :: population].tolist()
    assert found.best_cost == costs.min() == fitness.fitness(found.best[None])[0]


@every_optimizer
def test_asks_for_a_population_at_a_time(name):
    fitness = Recorded(sphere)
    minimize(name, fitness, len(CENTRE), seed=0, **BUDGET)
    assert np.median([len(batch) for batch in fitness.batches]) == BUDGET["population"]


@every_optimizer
def test_the_seed_alone_decides_the_result(name):
    first, again, other = (
        minimize(name, sphere, len(CENTRE), population=8, generations=10, seed=seed).best
        for seed in (1, 1, 2)
    )
    assert first.tolist() == again.tolist() != other.tolist()


@every_optimizer
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("cost", [0.0, np.inf, np.nan])
def test_survives_a_flat_or_undefined_fitness(name, cost):
    fitness = Recorded(lambda positions: np.where(positions[:, 0] > 0.5, -1.0, cost))
    found = minimize(name, fitness, 2, population=16, generations=20, seed=0)
    assert np.isfinite(fitness.seen).all()
    assert found.best_cost == -1


@every_optimizer
def test_a_mask_is_tried_once_and_is_never_empty(name):
    fitness = Recorded(lambda masks: masks.sum(axis=1).astype(float))
    found = search_mask(name, fitness, 4, population=10, generations=30, seed=0)
    assert len(np.unique(fitness.seen, axis=0)) == len(fitness.seen)
    assert fitness.seen.any(axis=1).all()
    assert found.mask.sum() == found.fitness == found.history[-1] == 1


@every_optimizer
def test_a_starting_mask_is_never_lost(name):
    found = search_mask(
        name, wrong_columns, len(WANTED), population=6, generations=5, seed=0, start=WANTED[None]
    )
    assert found.mask.tolist() == WANTED.tolist()


@pytest.mark.parametrize(
    ("name", "population", "message"), [("whale", 10, "choose from woa"), ("de", 3, "at least 4")]
)
def test_wrong_settings_are_named(name, population, message):
    with pytest.raises(ValueError, match=message):
        minimize(name, sphere, len(CENTRE), population=population, generations=2, seed=0)

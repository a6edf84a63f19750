"""Selectors keep the columns that tell and drop those that don't."""

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from baleen_trainer.selectors.fitness import Correlation, LeastSquares
from baleen_trainer.selectors.frequency import DocumentFrequencySelector
from baleen_trainer.selectors.swarm import SwarmSelector

PLANTED = [3, 17, 22, 41, 58]


def planted(seed=0, n_rows=600, n_columns=60):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(n_rows, n_columns))
    return rows, rows[:, PLANTED] @ [1, -1, 1, -1, 1] + 0.3 * rng.normal(size=n_rows) > 0


def kept(selector):
    return set(selector.get_support(indices=True).tolist())


@pytest.mark.parametrize("seed", range(5))
def test_whales_find_planted_columns_among_noise(seed):
    selector = SwarmSelector("woa", random_state=seed).fit(*planted(seed))
    assert kept(selector) >= set(PLANTED)
    assert len(kept(selector)) <= 20  # a random mask has 30, and all five in one case of 32
    assert selector.history_[-1] < selector.history_[0]


@pytest.mark.parametrize(
    ("optimizer", "fitness"),
    [("bde", "correlation"), *((name, "least-squares") for name in ("abc", "aco", "pso"))],
)
def test_votes_rank_planted_columns_first(optimizer, fitness):
    selector = SwarmSelector(
        optimizer, fitness=fitness, runs=7, keep=5, generations=40, random_state=0
    ).fit(*planted())
    assert kept(selector) == set(PLANTED)
    assert selector.votes_[PLANTED].min() >= 6
    assert np.median(selector.votes_) <= 3


def test_a_classifier_as_fitness_finds_columns_that_tell_only_together():
    rows = np.random.default_rng(0).integers(2, size=(200, 8)).astype(float)
    selector = SwarmSelector(
        fitness=DecisionTreeClassifier(), population=8, generations=12, random_state=0
    )
    assert kept(selector.fit(rows, rows[:, 2] != rows[:, 5])) == {2, 5}


@pytest.mark.parametrize(
    "settings", [{"runs": 3}, {"fitness": DecisionTreeClassifier(max_features=1)}]
)
def test_more_cores_give_the_same_mask(settings):
    one, two = (
        SwarmSelector(population=4, generations=3, n_jobs=n, random_state=0, **settings).fit(
            *planted(n_rows=100)
        )
        for n in (1, 2)
    )
    assert kept(one) == kept(two)
    assert one.history_ == pytest.approx(two.history_)


@pytest.mark.parametrize("make", [LeastSquares, Correlation])
def test_a_fitness_prefers_the_planted_mask_to_all_columns_and_to_part_of_it(make):
    rows, labels = planted()
    masks = np.zeros((3, rows.shape[1]), dtype=bool)
    masks[0, PLANTED], masks[1], masks[2, PLANTED[:3]] = True, True, True
    assert make(rows, labels.astype(int))(masks).argmin() == 0


def test_least_squares_is_not_fooled_by_more_columns_than_rows():
    rows, labels = planted(n_rows=50, n_columns=200)
    masks = np.ones((2, 200), dtype=bool)
    masks[0] = np.isin(np.arange(200), PLANTED)
    assert LeastSquares(rows, labels.astype(int))(masks).argmin() == 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("fitness", ["least-squares", "correlation"])
def test_constant_and_copied_columns_do_no_harm(fitness):
    rows, labels = planted()
    rows[:, 0], rows[:, 1], rows[:, 2] = 0, 0.1, rows[:, 4]
    selector = SwarmSelector(fitness=fitness, random_state=0).fit(rows, labels)
    assert kept(selector) >= set(PLANTED)
    assert not kept(selector) & {0, 1}


def test_keep_can_be_a_share():
    selector = SwarmSelector(keep=0.25, generations=2, random_state=0).fit(*planted())
    assert len(kept(selector)) == 15


COUNTS = np.array([[9, 1, 1, 0], [0, 1, 1, 0], [0, 1, 0, 1], [0, 1, 0, 1], [0, 1, 0, 1]])
SPAM = [True, True, False, False, False]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"min_documents": 2}, {1, 2, 3}),
        ({"min_documents": 2, "keep": 2}, {1, 3}),
        ({"min_documents": 2, "keep": 2, "rank": "contrast"}, {2, 3}),
        ({"min_documents": 3, "keep": 4, "rank": "contrast"}, {1, 3}),
        ({"min_documents": 15}, {1}),
    ],
)
def test_document_frequency_counts_documents_not_occurrences(settings, expected):
    assert kept(DocumentFrequencySelector(**settings).fit(COUNTS, SPAM)) == expected

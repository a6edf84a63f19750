"""Thresholds hold the budget, on the ham that resembles what the daemon will see."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from baleen_trainer.folds import BLOCKS, time_blocks
from baleen_trainer.learning.thresholds import Ham, reject_odds, tag_odds
from tests.samples import DAY

FIXED = math.log(0.03 / 0.002)


def ham(odds, wanted=1.0, outside=True, arrivals=np.nan, general=()):
    odds = np.asarray(odds, dtype=float)
    facts = (np.broadcast_to(fact, odds.shape) for fact in (wanted, outside, arrivals))
    return Ham(odds, *facts, np.asarray(general, dtype=float))


@given(st.integers(5, 5000), st.sampled_from([0.0005, 0.002, 0.01]), st.integers(0, 2))
def test_the_ham_is_within_chance_of_the_budget_and_ties_go_to_ham(count, budget, decimals):
    odds = np.random.default_rng(count).normal(0, 3, count).round(decimals)
    threshold = tag_odds(ham(odds), budget)
    assert np.sum(odds >= threshold) <= budget * count + np.sqrt(budget * count) + 1
    assert threshold not in odds
    assert threshold >= tag_odds(ham(odds), 2 * budget)


@pytest.mark.parametrize("count", [0, 6, 50_000])
def test_no_amount_of_easy_ham_lowers_the_fixed_odds(count):
    assert tag_odds(ham(np.full(count, -9)), 0.002) == pytest.approx(FIXED, abs=1e-5)


def test_it_rises_only_when_the_ham_shows_the_budget_exceeded():
    assert tag_odds(ham([4] * 3 + [-9] * 1000), 0.002) < 3
    assert tag_odds(ham([4] * 4 + [-9] * 1000), 0.002) > 4


def test_a_label_that_is_probably_wrong_counts_for_little():
    doubted = ham([9] * 20 + [-9] * 1000, wanted=np.where(np.arange(1020) < 20, 0.1, 1.0))
    assert tag_odds(doubted, 0.002) < 3


def test_it_rises_above_most_wanted_mail_in_general():
    assert tag_odds(ham([-9] * 1000, general=[6] * 20 + [0] * 80), 0.002) > 6
    assert tag_odds(ham([-9] * 1000, general=[6] * 2 + [0] * 98), 0.002) < 3


def test_easy_internal_ham_does_not_lower_the_threshold():
    mixed = ham([*np.linspace(0, 8, 500), *[-9] * 50_000], outside=np.arange(50_500) < 500)
    assert tag_odds(mixed, 0.002) > 7.9


def test_old_ham_counts_only_when_it_is_needed():
    def threshold(recent):
        arrivals = [0] * 500 + [1000 * DAY] * recent
        return tag_odds(ham([9] * 500 + [4] * recent, arrivals=arrivals), 0.002)

    assert threshold(2000) < 5 < 9 < threshold(1000)


def test_rejecting_takes_thirty_thousand_ham_and_excuses_none():
    assert reject_odds(ham(np.zeros(29_999)), 0.0001) is None
    doubted = np.where(np.arange(30_001) < 1, 0.01, 1.0)
    assert reject_odds(ham([30, *np.zeros(30_000)], doubted), 0.0001) > 30
    assert reject_odds(ham(np.zeros(30_000), general=[12, 0]), 0.0001) > 12


@given(st.integers(BLOCKS, 300), st.integers(BLOCKS, 300), st.integers(0, 300))
def test_every_block_has_mail_of_both_classes_that_counts(ham, spam, weak):
    labels = np.array([False] * ham + [True] * (spam + weak))
    counted = np.arange(len(labels)) < ham + spam
    blocks = time_blocks(labels, counted=counted)
    for label in (False, True):
        assert set(blocks[counted & (labels == label)]) == set(range(BLOCKS))
        assert (np.diff(blocks[labels == label]) >= 0).all()

"""Thresholds hold the budget, on the ham that resembles what the daemon will see."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from baleen_trainer.folds import BLOCKS, time_blocks
from baleen_trainer.learning.thresholds import DAY, Scored, reject_threshold, tag_threshold


def scored(odds, outside=True, arrivals=np.nan, rescued=False, presumed=False, **more):
    odds = np.asarray(odds, dtype=float)
    facts = (np.broadcast_to(fact, odds.shape) for fact in (outside, arrivals, rescued))
    return Scored(
        odds, *facts, np.linspace(10, 30, 101), np.broadcast_to(presumed, odds.shape), **more
    )


@given(st.integers(5, 5000), st.sampled_from([0.0005, 0.002, 0.01]), st.integers(0, 2))
def test_the_ham_is_within_chance_of_the_budget_and_ties_go_to_ham(count, budget, decimals):
    odds = np.random.default_rng(count).normal(0, 3, count).round(decimals)
    threshold = tag_threshold(scored(odds), budget).value
    assert np.sum(odds >= threshold) <= budget * count + np.sqrt(budget * count)
    assert threshold not in odds
    assert threshold >= tag_threshold(scored(odds), 2 * budget).value


def test_the_budget_holds_on_fresh_ham():
    rng = np.random.default_rng(0)
    fresh = rng.normal(0, 2, 200_000)
    for count in (3_000, 30_000):
        found = [tag_threshold(scored(rng.normal(0, 2, count)), 0.002).value for _ in range(20)]
        assert 0.0005 < np.mean([np.mean(fresh >= threshold) for threshold in found]) < 0.002


def test_little_ham_means_a_wider_margin():
    few, many = (tag_threshold(scored(np.full(n, -5)), 0.002).value for n in (100, 50_000))
    assert few > many + 1 > 1


def test_easy_internal_ham_does_not_lower_the_threshold():
    outside = np.linspace(0, 8, 500)
    mixed = scored([*outside, *[-9] * 50_000], outside=np.arange(50_500) < 500)
    assert tag_threshold(mixed, 0.002).value > 8


def test_old_ham_counts_only_when_it_is_needed():
    def threshold(recent):
        arrivals = [0] * 500 + [1000 * DAY] * recent
        return tag_threshold(scored([9] * 500 + [4] * recent, arrivals=arrivals), 0.002).value

    assert threshold(2000) < 5 < 9 < threshold(1000)


def test_only_a_few_are_taken_for_misfiled():
    assert tag_threshold(scored([30] * 3 + [4] * 1000), 0.002).value < 5
    assert tag_threshold(scored([30] * 50 + [4] * 1000), 0.002).value > 30


def test_rescues_raise_the_threshold_unless_they_score_like_spam():
    def threshold(odds):
        rescues = scored([odds] * 30 + [4] * 1000, rescued=np.arange(1030) < 30)
        return tag_threshold(rescues, 0.002).value

    assert threshold(18) < 5 < 9 < threshold(9)


def test_careless_rescues_and_overlooked_spam_are_excused_within_their_allowance():
    odds, first = [9] * 20 + [-4] * 1000, np.arange(1020) < 20
    for mark, allowance in (("rescued", "careless"), ("presumed", "overlooked")):
        low, high = (
            tag_threshold(scored(odds, **{mark: first, allowance: count}), 0.002).value
            for count in (20, 5)
        )
        assert low < 5 < 9 < high


def test_ham_that_was_only_presumed_never_lowers_the_threshold():
    vouched = np.random.default_rng(0).normal(0, 2, 1000)
    more = scored([*vouched, *[-9] * 50_000], presumed=np.arange(51_000) >= 1000)
    assert tag_threshold(more, 0.002).value >= tag_threshold(scored(vouched), 0.002).value


def test_rejecting_takes_thirty_thousand_ham_and_excuses_none():
    assert reject_threshold(scored(np.zeros(29_999)), 0.0001) is None
    assert reject_threshold(scored([30, *np.zeros(29_999)]), 0.0001) > 30


@given(st.integers(BLOCKS, 300), st.integers(BLOCKS, 300), st.integers(0, 300))
def test_every_block_has_trusted_mail_of_both_classes(ham, spam, weak):
    labels = np.array([False] * ham + [True] * (spam + weak))
    trusted = np.arange(len(labels)) < ham + spam
    blocks = time_blocks(labels, trusted=trusted)
    for label in (False, True):
        assert set(blocks[trusted & (labels == label)]) == set(range(BLOCKS))
        assert (np.diff(blocks[labels == label]) >= 0).all()

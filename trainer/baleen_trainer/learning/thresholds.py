"""Thresholds from a false-positive budget and out-of-fold log-odds. Ties go to ham."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom

from baleen_core.columns.weights import Floats
from baleen_trainer.features.examples import DAY
from baleen_trainer.folds import Flags

RECENT_SECONDS = 365 * DAY
MIN_OUTSIDE_HAM = 30
# At most so many of the ham that outscores most spam are taken to be misfiled spam.
MISFILED, MISFILED_SHARE = 5, 0.005
# Some rescues are mistakes. One that outscores this share of the spam is learned, so that mail
# like it passes, but doesn't raise the threshold for everything else.
MOST_LOST_TO_RESCUES = 0.2
CARELESS_SHARE = 0.05  # of all reports
OVERLOOKED, OVERLOOKED_SHARE = 3, 0.02  # of the mail that Baleen filed itself
# With honest odds, the share of ham that outscores odds of N to 1 is about this over N.
DOUBTFUL_SHARE = 0.03
# Presumed ham lacks the close calls, so it can't lower the threshold, and it widens the margin.
PRESUMED_MARGIN = 1.5
# On very little mail all odds are modest, and the margin must leave typical spam above it.
MARGIN_OF_TYPICAL_SPAM = 0.6
# The tail is this many ham, or so many times as many as the budget allows.
TAIL_HAM, TAIL_BUDGETS = 30, 5
SPENT = 0.8  # of the budget; the rest is for mail that changes
# Where users report, a change in the mail soon shows and is learned, so less is kept in reserve.
WATCHED_SPENT, WATCHED_MARGIN, WATCHED_HAM = 1.0, -0.5, 500
REJECT_CONFIDENCE = 0.95
# Far more than rounding can move a score, and far less than anything in a message does.
TIE = 1e-6


@dataclass(frozen=True)
class Budget:
    tag: float
    reject: float


@dataclass(frozen=True)
class Scored:
    """Trusted ham, oldest first, with the log-odds from classifiers that hadn't learned it."""

    odds: Floats
    from_outside: Flags
    arrivals: Floats  # NaN where unknown
    rescued: Flags  # ham only because somebody said so
    spam: Floats  # the log-odds of all the spam
    presumed: Flags  # ham only because Baleen passed it and nobody objected
    careless: int = 0  # how many of the rescues may be mistakes
    overlooked: int = 0  # how many of the presumed ham may be spam
    watched: bool = False  # Users report most mistakes, so presumed ham is as good as any.

    @property
    def typical_spam(self) -> float:
        return float(np.median(self.spam))


@dataclass(frozen=True)
class Threshold:
    value: float
    ham: int  # how much ham it rests on
    misfiled: NDArray[np.intp]  # positions in `Scored` that were left out as probably spam
    overlooked: NDArray[np.intp]  # the same, among the presumed ham


def ham_needed(budget: float) -> int:
    """How much ham must pass without an error to show a rate this low: the rule of three."""
    return math.ceil(3 / budget)


def tag_threshold(scored: Scored, budget: float) -> Threshold:
    """The higher of what the ham's scores show, and a margin that shrinks as the ham grows."""
    ham = _representative(scored, budget)
    ceiling = np.quantile(scored.spam, MOST_LOST_TO_RESCUES)
    doubtful = scored.rescued[ham] & (scored.odds[ham] > ceiling)
    doubtful[np.flatnonzero(scored.rescued[ham])[: scored.careless]] = True
    overlooked = np.flatnonzero(scored.presumed[ham] & (scored.odds[ham] > 0))[: scored.overlooked]
    doubtful[overlooked] = True
    overlooked = ham[overlooked]
    if not doubtful.all():
        ham = ham[~doubtful]
    most = min(max(MISFILED, int(MISFILED_SHARE * len(ham))), len(ham) // 20)
    misfiled = min(most, int((scored.odds[ham] > max(scored.typical_spam, 0) + TIE).sum()))
    odds, presumed = (
        scored.odds[ham[misfiled:]],
        scored.presumed[ham[misfiled:]] & (not scored.watched),
    )

    plenty = max((~presumed).sum() / ham_needed(budget), 1)
    margin = math.log(DOUBTFUL_SHARE / budget / math.sqrt(plenty))
    margin += PRESUMED_MARGIN * presumed.mean()
    margin += WATCHED_MARGIN * (scored.watched and len(odds) >= WATCHED_HAM)
    margin = min(margin, MARGIN_OF_TYPICAL_SPAM * scored.typical_spam)
    spent = WATCHED_SPENT if scored.watched else SPENT
    tail = by_tail(odds, budget, spent)
    if (~presumed).sum() > TAIL_HAM:
        tail = max(tail, by_tail(odds[~presumed], budget, spent))
    return Threshold(float(max(tail, margin, 0.0)) + TIE, len(odds), ham[:misfiled], overlooked)


def by_tail(odds: Floats, budget: float, spent: float) -> float:
    """Where a share of the budget is spent, going by the shape of the highest scores.

    The two or three highest alone are often one sender's, and would move it by chance.
    """
    expected = budget * len(odds)
    size = min(max(TAIL_HAM, int(TAIL_BUDGETS * expected)), len(odds) - 1)
    if size < TAIL_HAM:
        return float(odds[0])
    start, spread = odds[size], np.mean(odds[:size] - odds[size])
    fitted = start + spread * math.log(size / (spent * expected))
    return float(np.clip(fitted, odds[min(int(expected + math.sqrt(expected)), size)], odds[0]))


def reject_threshold(scored: Scored, budget: float) -> float | None:
    """None with too little ham. No ham is set aside as misfiled, since a reject can't be undone."""
    odds = scored.odds[_representative(scored, budget)]
    if len(odds) < ham_needed(budget):
        return None
    allowed = max(int(binom.ppf(1 - REJECT_CONFIDENCE, len(odds), budget)) - 1, 0)
    margin = min(math.log(DOUBTFUL_SHARE / budget), scored.typical_spam - TIE)
    return max(float(odds[allowed]) + TIE, margin)


def _representative(scored: Scored, budget: float) -> NDArray[np.intp]:
    """Ham from outside, from the last year or as far back as the budget needs, highest first."""
    rows = np.flatnonzero(scored.from_outside)
    if len(rows) < MIN_OUTSIDE_HAM:
        rows = np.arange(len(scored.odds))
    arrivals = scored.arrivals[rows]
    old = int((arrivals < arrivals[-1] - RECENT_SECONDS).sum())
    rows = rows[min(old, max(len(rows) - ham_needed(budget) - MISFILED, 0)) :]
    return rows[np.argsort(-scored.odds[rows], kind="stable")]

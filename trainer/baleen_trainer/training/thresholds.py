"""Thresholds from a false-positive budget and out-of-fold scores. Ties go to ham."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom

from baleen_core.columns.evidence import Floats
from baleen_trainer.training.blocks import Flags
from baleen_trainer.training.examples import DAY

CONFIDENCE = 0.95
RECENT_SECONDS = 365 * DAY
MIN_OUTSIDE_HAM = 30
# At most so many of the ham that outscores most spam are taken to be misfiled spam.
MISFILED, MISFILED_SHARE = 5, 0.005
# Log-odds that typical spam is taken to reach even when the only trusted spam is reported misses.
SURE = 3.0
TAIL_SHARE, MIN_TAIL = 0.05, 10
# Far more than rounding can move a score, and far less than anything in a message does.
TIE = 1e-6


@dataclass(frozen=True)
class Scored:
    """Trusted mail, oldest first, with scores from classifiers that hadn't learned it."""

    scores: Floats
    labels: Flags
    from_outside: Flags
    arrivals: Floats  # NaN where unknown


@dataclass(frozen=True)
class Threshold:
    value: float
    ham: int  # how much ham it rests on
    misfiled: NDArray[np.intp]  # rows left out as probably spam


def ham_needed(budget: float) -> int:
    """How much ham must pass without an error to show a rate this low: the rule of three."""
    return math.ceil(3 / budget)


def tag_threshold(scored: Scored, budget: float) -> Threshold:
    """Never below 0, where the classifier itself finds ham the likelier."""
    spam = scored.scores[scored.labels]
    typical_spam = max(float(np.median(spam)), SURE) if len(spam) else math.inf
    pool = _representative_ham(scored, budget)
    pool = pool[np.argsort(-scored.scores[pool], kind="stable")]
    most = min(max(MISFILED, int(MISFILED_SHARE * len(pool))), len(pool) // 20)
    misfiled = min(most, int((scored.scores[pool] >= typical_spam).sum()))
    ham = scored.scores[pool[misfiled:]]

    value = max(_counted(ham, budget), 0.0)
    if len(ham) < ham_needed(budget):
        # The margin stops short of typical spam, or a forest's bounded score might catch none.
        value = max(value, min(_extrapolated(ham, budget), typical_spam - 2 * TIE))
    return Threshold(value + TIE, len(ham), pool[:misfiled])


def reject_threshold(scored: Scored, budget: float) -> Threshold | None:
    """None with too little ham. No ham is set aside as misfiled, since a reject can't be undone."""
    ham = -np.sort(-scored.scores[_representative_ham(scored, budget)])
    if len(ham) < ham_needed(budget):
        return None
    return Threshold(_counted(ham, budget) + TIE, len(ham), np.empty(0, dtype=np.intp))


def _representative_ham(scored: Scored, budget: float) -> NDArray[np.intp]:
    """Ham from outside, from the last year or as far back as the budget needs."""
    rows = np.flatnonzero(~scored.labels & scored.from_outside)
    if len(rows) < MIN_OUTSIDE_HAM:
        rows = np.flatnonzero(~scored.labels)
    arrivals = scored.arrivals[rows]
    old = int((arrivals < arrivals[-1] - RECENT_SECONDS).sum())
    return rows[min(old, max(len(rows) - ham_needed(budget) - MISFILED, 0)) :]


def _counted(ham: Floats, budget: float) -> float:
    """The lowest of the falling scores above which the rate is confidently within budget."""
    allowed = int(binom.ppf(1 - CONFIDENCE, len(ham), budget)) - 1
    return float(ham[max(allowed, 0)])


def _extrapolated(ham: Floats, budget: float) -> float:
    """Where an exponential tail, fitted to the highest scores and widened by its standard
    error, leaves only the budget above it."""
    size = min(max(int(TAIL_SHARE * len(ham)), MIN_TAIL), len(ham) - 1)
    scale = float(np.mean(ham[:size] - ham[size])) * (1 + 1 / math.sqrt(size))
    return float(ham[size]) + scale * max(math.log(size / (len(ham) * budget)), 0.0)

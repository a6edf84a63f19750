"""Thresholds from a false-positive budget, in log-odds. Ties go to ham.

The threshold for tagging is at fixed odds, raised if wanted mail shows the budget exceeded there.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit
from scipy.stats import binom

from baleen_core.columns.weights import Floats
from baleen_core.days import DAY_SECONDS
from baleen_core.model.manifest import SPAM_SCORE
from baleen_trainer import tuning
from baleen_trainer.folds import Flags

RECENT_SECONDS = 365 * DAY_SECONDS
MIN_OUTSIDE_HAM = 30
CONFIDENCE = 0.95
# Far more than rounding can move a score, and far less than anything in a message does.
TIE = 1e-6


@dataclass(frozen=True)
class Ham:
    """Mail labelled as wanted, oldest first, with odds from models that hadn't learned it."""

    odds: Floats
    wanted: Floats  # the chance that the label is right
    from_outside: Flags
    arrivals: Floats  # NaN where unknown
    general: Floats  # the odds of the shipped wanted mail


def fixed_odds(budget: float) -> float:
    """Return the log-odds at which a well-calibrated model keeps to the budget."""
    return math.log(tuning.DOUBTFUL_SHARE / budget)


def odds_of(scores: Any, budget: float) -> Any:
    """Return the log-odds that scores stand for, if the threshold is at the fixed odds."""
    return scores - SPAM_SCORE + fixed_odds(budget)


def ham_needed(budget: float) -> int:
    """How much ham must pass without an error to show a rate this low: the rule of three."""
    return math.ceil(3 / budget)


def chance_mislabelled(odds: ArrayLike, spam: ArrayLike, error_rate: ArrayLike) -> Any:
    """Return the chance that a label is wrong, given the message's odds of being spam.

    `error_rate` is the share of the other class that gets such a label.
    """
    return expit(np.where(spam, np.negative(odds), odds) + np.log(error_rate))


def allowed(total: float, budget: float, confidence: float) -> float:
    """The most false positives in so much ham that don't yet show the budget exceeded."""
    return float(binom.ppf(confidence, round(total), budget)) + 0.5


def tag_odds(ham: Ham, budget: float) -> float:
    """Return the odds from which mail is tagged as spam."""
    rows = _representative(ham, budget)
    flagged = np.cumsum(ham.wanted[rows])
    too_many = flagged > allowed(ham.wanted[rows].sum(), budget, tuning.SHOWN_EXCEEDED)
    bounds = [fixed_odds(budget), *ham.odds[rows][too_many][:1]]
    if len(ham.general):
        bounds.append(np.quantile(ham.general, 1 - max(tuning.GENERAL_BUDGET, budget)))
    return float(max(bounds)) + TIE


def reject_odds(ham: Ham, budget: float) -> float | None:
    """The odds from which mail may be rejected, or None with too little ham.

    A reject can't be undone, so every label is taken as right.
    """
    rows = _representative(ham, budget)
    if ham.wanted[rows].sum() < ham_needed(budget):
        return None
    spared = max(int(binom.ppf(1 - CONFIDENCE, len(rows), budget)) - 1, 0)
    return float(max(fixed_odds(budget), ham.odds[rows[spared]], *ham.general)) + TIE


def _representative(ham: Ham, budget: float) -> NDArray[np.intp]:
    """Ham from outside, from the last year or as far back as the budget needs, highest first."""
    rows = np.flatnonzero(ham.from_outside)
    if len(rows) < MIN_OUTSIDE_HAM:
        rows = np.arange(len(ham.odds))
    arrivals = ham.arrivals[rows]
    old = int((arrivals < arrivals[-1:] - RECENT_SECONDS).sum())
    enough = int((np.cumsum(ham.wanted[rows][::-1]) < ham_needed(budget)).sum()) + 1
    rows = rows[min(old, max(len(rows) - enough, 0)) :]
    return rows[np.argsort(-ham.odds[rows], kind="stable")]

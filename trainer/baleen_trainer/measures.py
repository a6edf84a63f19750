"""How well scores rank spam above ham. `labels` is true for spam, and results are shares."""

import numpy as np
from numpy.typing import ArrayLike


def ranking_error(labels: ArrayLike, scores: ArrayLike) -> float:
    """1-AUC: the share of pairs in which the ham outscores the spam. A tie counts half."""
    is_spam, values = np.asarray(labels, dtype=bool), np.asarray(scores)
    ham, spam = np.sort(values[~is_spam]), values[is_spam]
    below = np.searchsorted(ham, spam, side="left") + np.searchsorted(ham, spam, side="right")
    return 1 - float(below.mean()) / (2 * len(ham))


def missed_at(labels: ArrayLike, scores: ArrayLike, false_positive_rate: float) -> float:
    """The share of spam missed by the lowest threshold that flags at most that share of ham."""
    is_spam, values = np.asarray(labels, dtype=bool), np.asarray(scores)
    ham = np.sort(values[~is_spam])
    highest_passed = ham[-1 - int(false_positive_rate * len(ham))]
    return float(np.mean(values[is_spam] <= highest_passed))

"""The benefit of the doubt, for a site whose wanted mail is all of one kind.

Its spam is then so easy to tell that the threshold lies low, and wanted mail of any other kind
falls above it. So mail whose sender shows nothing odd gets points off: enough to spare the general
wanted mail, as far as the site's catch can afford them.
"""

from collections.abc import Sequence

import numpy as np

from baleen_core.columns.groups import sender
from baleen_core.columns.weights import Floats
from baleen_core.model.manifest import SPAM_SCORE

MOST, STEP = 1.5, 0.05  # points
GENERAL_FLAGGED = 0.005
LEAST_CATCH = 0.98


def plainness(rows: Floats, names: Sequence[str]) -> Floats:
    """Of each row. It is 0 if the mask lacks the columns that show it."""
    if not set(sender.SUMS) <= set(names):
        return np.zeros(len(rows))
    sums = rows[:, list(map(names.index, sender.SUMS))]
    return np.array([sender.plainness(*pair) for pair in sums.tolist()])


def choose(spam: tuple[Floats, Floats], general: tuple[Floats, Floats], most: float) -> float:
    """The points. `spam` and `general` are each the scores and the plainness of that mail."""

    def flagged(mail: tuple[Floats, Floats], points: float) -> float:
        return float(np.mean(mail[0] - points * mail[1] >= SPAM_SCORE))

    points = 0.0
    while (
        (more := round(points + STEP, 2)) <= most
        and general[1].any()
        and flagged(general, points) > GENERAL_FLAGGED
        and flagged(spam, more) >= LEAST_CATCH
    ):
        points = more
    return points

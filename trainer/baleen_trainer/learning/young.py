"""A model for a site with too little of a class: the starter, with the site's mail in its evidence.

The starter's classifier and threshold stay, since so little mail would only unlearn them. The
site's ham can raise the threshold, and nothing lowers it.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from baleen_core.columns.weights import Floats
from baleen_core.model.manifest import SPAM_SCORE
from baleen_core.model.model import STARTER, Model
from baleen_trainer.features.examples import Example
from baleen_trainer.folds import BLOCKS, HOLDOUT, Flags
from baleen_trainer.learning import thresholds
from baleen_trainer.learning.fitting import Dataset, Fit, Scale, count_verdicts, scored_ham
from baleen_trainer.site.stage import ENOUGH

# With no ham beside it, spam would teach that the site's language and its own names are spam. So
# all the spam together weighs at most as much as this many messages, and so many for each ham.
SPAM_ALONE, SPAM_FOR_EACH_HAM = 5.0, 3.0


@cache
def starter() -> Model:
    return Model.load(STARTER)


def is_young(examples: Sequence[Example], least_ham: int) -> bool:
    """Whether a class is too small to stand alone. Rescued mail isn't a site's ordinary ham."""
    spam = sum(example.spam for example in examples)
    ham = sum(not (example.spam or example.corrected) for example in examples)
    return (
        ham < least_ham or min(ham, spam) < BLOCKS or min(ham, spam) < ENOUGH <= max(ham, spam) / 2
    )


def weights_of(labels: Flags) -> Floats:
    most = SPAM_ALONE + SPAM_FOR_EACH_HAM * (~labels).sum()
    return np.where(labels, min(1.0, most / max(labels.sum(), 1)), 1.0)


def fit(data: Dataset, budget: float) -> Fit:
    """`data` has the starter's columns, in its order."""
    model = starter()
    rows = data.rows if data.refit_rows is None else data.refit_rows
    scores = model.scores(rows)
    ham, scored = scored_ham(data, scores - SPAM_SCORE, np.ones_like(data.labels))
    own = -np.sort(-scored.odds[~scored.rescued])
    # The very highest may be misfiled spam, and a rescue is learned without moving the threshold.
    own = own[min(thresholds.MISFILED, len(own) // 20) :]
    rise = (
        max(thresholds.by_tail(own, budget, thresholds.SPENT) + thresholds.TIE, 0)
        if len(own)
        else 0.0
    )
    scores, judged = scores - rise, data.trusted & (data.blocks == HOLDOUT)
    slope = model.manifest.slope
    return Fit(
        mask=np.ones(len(data.names), dtype=bool),
        history=[],
        classifier=model.classifier,
        scale=Scale(model.manifest.threshold + rise / slope, slope, None, 0.0, len(ham), [], []),
        judged=judged,
        judged_scores=scores[judged],
        holdout=count_verdicts(data.labels[judged], scores[judged]),
        scores=scores,
        trial=count_verdicts(data.labels[data.trusted], scores[data.trusted]),
        general_scores=np.zeros(0) if data.general is None else model.scores(data.general) - rise,
    )

"""Whether a new model may take over from the current one, and what is better and worse if it does.

There is one test, and it pairs the two models on mail that is fair to both. The new one is scored
by models that hadn't learned each message. The current one is scored only on mail that came after
it, and on older mail stands by the verdict that was given then. If the test can't tell them apart,
the new model wins, as it has learned the newer reports.
"""

import math
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from baleen_core.columns.weights import Floats
from baleen_core.model.manifest import SPAM_SCORE
from baleen_core.model.model import Model
from baleen_core.model.rates import Rate
from baleen_trainer import tuning
from baleen_trainer.features.examples import Example
from baleen_trainer.features.extraction import Plan
from baleen_trainer.learning import general, thresholds
from baleen_trainer.learning.pipeline import Learned
from baleen_trainer.learning.scoring import score_examples, with_memory
from baleen_trainer.site.stage import stage_of

STANDARD_ERRORS = 2


class Count(NamedTuple):
    """How much of one class each model flags. A message counts by its chance of being that."""

    total: float
    before: float
    after: float
    disputed: float = 0.0  # what just one of them flags

    def __str__(self) -> str:
        return f"{self.after:,.0f} of {self.total:,.0f} (was {self.before:,.0f})"


class Comparison(NamedTuple):
    wanted: Count
    spam: Count

    def __str__(self) -> str:
        return f"Compared fairly, it flags {self.wanted} wanted messages and {self.spam} spams."


class Decision(NamedTuple):
    objection: str  # empty if the new model may take over
    account: str

    def __str__(self) -> str:
        return f"{self.objection}. {self.account}".strip(". ") + "."


def judge(current: Model, new: Learned, examples: Sequence[Example], plan: Plan) -> Decision:
    """`new` has learned `examples`, and `plan` has the columns of both models."""
    manifest = new.model.manifest
    if manifest.young and stage_of(current.manifest).name == "trained":
        found = f"{manifest.ham:,} ham and {manifest.spam:,} spam"
        return Decision(f"it has learned only {found}, too few to replace a trained model", "")
    comparison = compare(current, new, examples, plan)
    if manifest.sources != current.manifest.sources and (caught := _own_test(current, new)):
        return Decision(caught, str(comparison))
    return Decision(objection(comparison, manifest.max_fp), str(comparison))


def _own_test(current: Model, new: Learned) -> str:
    """Other sources may lack the spam that the current model catches, so no pairing would tell."""
    lineage, spam = current.manifest.lineage, new.scores[new.fit.data.labels]
    rise = new.model.manifest.rise_for(current.manifest.max_fp)
    now = Rate(int((spam - rise >= SPAM_SCORE).sum()), len(spam))
    if lineage and now.interval[1] < (1 - tuning.LOSS_FOR_THE_BUDGET) * lineage.catch:
        return f"it catches {now.value:.0%} of its spam, where the last caught {lineage.catch:.0%}"
    return ""


def objection(comparison: Comparison, budget: float) -> str:
    """Why the new model is plainly worse, if it is. False positives come first."""
    wanted, spam = comparison
    allowed = thresholds.allowed(wanted.total, budget, thresholds.CONFIDENCE)
    if wanted.after > max(wanted.before, allowed):
        return "it flags more wanted mail than the budget allows"
    loss = spam.before - spam.after
    if loss <= tuning.PLAIN_LOSS * spam.total or loss <= STANDARD_ERRORS * math.sqrt(spam.disputed):
        return ""
    mends_budget = wanted.before > allowed and wanted.after < wanted.before / 2
    if mends_budget and loss <= tuning.LOSS_FOR_THE_BUDGET * spam.before:
        return ""
    return "it catches less spam"


def compare(current: Model, new: Learned, examples: Sequence[Example], plan: Plan) -> Comparison:
    manifest, labels = current.manifest, new.fit.data.labels
    before = np.array([_score_given(example) for example in examples])
    since = manifest.newest or -math.inf
    unseen = new.fit.data.arrivals > since if manifest.origin == "site" else ~general.has(examples)
    alone = score_examples(current, list(compress(examples, unseen)), plan)
    before[unseen] = with_memory(current, alone, list(compress(new.held, unseen)))
    fair = ~np.isnan(before)

    # Where nobody has spoken, the label is one model's echo. Both models' odds then judge it.
    odds = (before + new.scores) / 2 - SPAM_SCORE + thresholds.fixed_odds(manifest.max_fp)
    slipped = thresholds.chance_of_slip(odds, labels, new.fit.data.slips)
    wrong = np.where([example.presumed for example in examples], slipped, 0.0)
    spam = np.where(labels, 1 - wrong, wrong)
    # Inboxes hold some spam. But the new model alone never excuses a rescue, or mail that passed.
    unjudged = np.array([not (e.spam or e.features.verdict) for e in examples], dtype=bool)
    spam[unjudged] = 1 - new.fit.wanted[unjudged]

    def count(chances: Floats, after: Floats) -> Count:
        was, now = before[fair] >= SPAM_SCORE, after[fair] >= SPAM_SCORE
        return Count(*(float(chances[fair] @ rows) for rows in (fair[fair], was, now, was != now)))

    # A stricter budget is meant to catch less, so the catch is compared at the current one.
    after = new.scores - new.model.manifest.rise_for(manifest.max_fp)
    caught = count(spam, after)
    # The spam that people sorted before, it has learned. It caught this share when it hadn't.
    sorted_spam = ~fair & np.array([e.sorted_spam for e in examples], dtype=bool)
    total, now = int(sorted_spam.sum()), int((after[sorted_spam] >= SPAM_SCORE).sum())
    was = total * (manifest.lineage.catch if manifest.lineage else 0.0)
    caught = Count(*np.add(caught, (total, was, now, abs(now - was))).tolist())
    return Comparison(count(1 - spam, new.scores), caught)


def _score_given(example: Example) -> float:
    verdict = example.features.verdict
    return math.nan if verdict is None or verdict.overruled else verdict.score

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
from baleen_trainer.measures import ranking_error
from baleen_trainer.site.stage import stage_of


class Count(NamedTuple):
    """How much of one class each model flags. A message counts by its chance of being in it."""

    total: float
    before: float
    after: float
    disputed: float = 0.0  # what just one of them flags

    @classmethod
    def of(cls, chances: Floats, before: Floats, after: Floats) -> "Count":
        """Count from each message's chance of being in the class, and its two scores."""
        was, now = before >= SPAM_SCORE, after >= SPAM_SCORE
        return cls(chances.sum(), *(chances[rows].sum() for rows in (was, now, was != now)))

    def plus(self, other: "Count") -> "Count":
        return Count(*(ours + theirs for ours, theirs in zip(self, other, strict=True)))

    def __str__(self) -> str:
        return f"{self.after:,.0f} of {self.total:,.0f} (was about {self.before:,.0f})"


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
    """Decide whether `new` may replace `current`.

    `new` has learned `examples`, and `plan` has the columns of both models.
    """
    manifest = new.model.manifest
    shrunk = 2 * manifest.ham < current.manifest.ham or 2 * manifest.spam < current.manifest.spam
    if shrunk and manifest.young and stage_of(current.manifest).name == "trained":
        found = f"{manifest.ham:,} ham and {manifest.spam:,} spam"
        return Decision(f"it has learned only {found}, too few to replace a trained model", "")
    comparison = compare(current, new, examples, plan)
    if manifest.sources != current.manifest.sources and (caught := _catch_objection(current, new)):
        return Decision(caught, str(comparison))
    return Decision(objection(comparison, manifest.max_fp), str(comparison))


def _catch_objection(current: Model, new: Learned) -> str:
    """Object if the new model catches far less of its own spam than the current one did.

    This is for a change of sources, which may lack the spam that the current model catches.
    """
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
    if loss <= tuning.PLAIN_LOSS * spam.total or loss <= tuning.STANDARD_ERRORS * math.sqrt(
        spam.disputed
    ):
        return ""
    mends_budget = wanted.before > allowed and wanted.after < wanted.before / 2
    if mends_budget and loss <= tuning.LOSS_FOR_THE_BUDGET * spam.before:
        return ""
    return "it catches less spam"


def are_swapped(current: Model, examples: Sequence[Example], plan: Plan) -> bool:
    """Whether the model ranks the sorted mail backwards. No test on those labels would show it."""
    filed = [e for e in examples if e.reporter is None and not e.corrected]
    labels = np.array([example.spam for example in filed], dtype=bool)
    if np.bincount(labels, minlength=2).min() < tuning.ENOUGH_SPAM:
        return False
    return (
        ranking_error(labels, score_examples(current, filed, plan)) > tuning.SWAPPED_RANKING_ERROR
    )


def compare(current: Model, new: Learned, examples: Sequence[Example], plan: Plan) -> Comparison:
    """Count the wanted mail and the spam that each model flags, on mail that is fair to both."""
    before = _fair_scores(current, new, examples, plan)
    fair = ~np.isnan(before)
    spam = _chances_of_spam(new, examples, before, current.manifest.max_fp)[fair]
    wanted = Count.of(1 - spam, before[fair], new.scores[fair])

    # A stricter budget is meant to catch less, so the catch is compared at the current one.
    after = new.scores - new.model.manifest.rise_for(current.manifest.max_fp)
    caught = Count.of(spam, before[fair], after[fair])

    # The current model has learned the older sorted spam, but recorded its catch when it hadn't.
    older = ~fair & np.array([example.presorted_spam for example in examples], dtype=bool)
    lineage, total = current.manifest.lineage, int(older.sum())
    was, now = total * (lineage.catch if lineage else 0.0), int((after[older] >= SPAM_SCORE).sum())
    return Comparison(wanted, caught.plus(Count(total, was, now, abs(now - was))))


def _fair_scores(current: Model, new: Learned, examples: Sequence[Example], plan: Plan) -> Floats:
    """The current model's score of what it hasn't learned, else the verdict given, else NaN."""
    scores = np.array([_score_on_arrival(example) for example in examples])
    if current.manifest.origin == "site":
        unseen = new.fit.data.arrivals > (current.manifest.newest or -math.inf)
    else:
        unseen = ~general.includes(examples)
    alone = score_examples(current, list(compress(examples, unseen)), plan)
    scores[unseen] = with_memory(current, alone, list(compress(new.held, unseen)))
    return scores


def _chances_of_spam(
    new: Learned, examples: Sequence[Example], before: Floats, budget: float
) -> Floats:
    """Return each example's chance of being spam. A person's correction is taken as certain."""
    labels = new.fit.data.labels
    # An unconfirmed label only repeats one model's verdict, so both models' odds judge it.
    odds = thresholds.odds_of((before + new.scores) / 2, budget)
    mislabelled = thresholds.chance_mislabelled(odds, labels, new.fit.data.error_rates)
    wrong = np.where([example.unconfirmed for example in examples], mislabelled, 0.0)
    # Inboxes hold some spam from before Baleen came.
    unjudged = np.array([not (e.spam or e.features.verdict) for e in examples], dtype=bool)
    wrong[unjudged] = 1 - new.fit.wanted[unjudged]
    return np.where(labels, 1 - wrong, wrong)


def _score_on_arrival(example: Example) -> float:
    verdict = example.features.verdict
    return math.nan if verdict is None or verdict.overruled else verdict.score

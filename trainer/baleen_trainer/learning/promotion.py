"""Whether a successor may take over, and what is better and what is worse if it does.

No one set of mail can tell. Reports are the current model's mistakes, and Junk is its echo. So the
models are compared on several sets, and the catch also with that of the last `baleen train`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import msgspec
import numpy as np

from baleen_core.model.manifest import SPAM_SCORE, Lineage
from baleen_core.model.model import Model
from baleen_trainer.features.examples import Example
from baleen_trainer.features.extraction import Plan
from baleen_trainer.folds import Flags
from baleen_trainer.learning.pipeline import Trained
from baleen_trainer.learning.retraining import is_provisional, lineage_of, score_examples
from baleen_trainer.learning.thresholds import CARELESS_SHARE

MIN_HAM, MIN_SPAM = 20, 5
EXTRA_FALSE_POSITIVES = 1  # beyond the current model's count, or the budget if that allows more
# Of the catch, all retrainings together may lose this much on live mail, and on the sorted spam,
# which is a rougher measure. Earlier gains make up for no more than MOST_SAVED.
LIVE_LOSS, SORTED_LOSS, MOST_SAVED = 0.005, 0.03, 0.01
# Early on: from so much ham one false positive may be chance, and each is worth so many spams.
FAIR_HAM, RESCUE_WORTH = 200, 5
LOSS_FOR_THE_BUDGET = 0.5  # what may be lost to bring the false positives back within it


class Count(NamedTuple):
    """How many of some mail the current model flags, and how many the successor does."""

    title: str
    spam: bool
    total: int
    before: int
    after: int

    @property
    def gain(self) -> int:
        return self.after - self.before if self.spam else self.before - self.after

    def __str__(self) -> str:
        return f"{self.title}, {self.after:,} of {self.total:,}" + (
            f" (was {self.before:,})" if self.gain else ""
        )


class Comparison(NamedTuple):
    ham: Count  # the newest, which the successor hadn't learned when it was scored
    refitted_ham: Count  # the same, once it had
    rescued: Count
    reported: Count
    live: Count  # mail that neither model learned: new in Junk, or close to the threshold
    sorted: Count  # spam that people sorted, out of fold; `before` is from the last `train`
    arrived: int  # all the spam that came along with the `live` mail
    careless: int  # so many rescues may be mistakes

    def __str__(self) -> str:
        ham = self.ham._replace(after=max(self.ham.after, self.refitted_ham.after))
        return _better_and_worse([ham, self.rescued, self.reported, self.live, self.sorted])


@dataclass(frozen=True)
class Decision:
    model: Model | None  # the one to promote
    reason: str


def judge(
    current: Model,
    successor: Trained,
    examples: Sequence[Example],
    unsure: Sequence[Example],
    plan: Plan,
) -> Decision:
    if is_provisional(current.manifest):
        return _judge_early(current, successor, examples, unsure, plan)
    if successor.data.young:
        return Decision(None, "too little of the site's mail is left to learn from")
    comparison = _compare(current, successor, examples, unsure, plan)
    outcome = decide(comparison, lineage_of(current.manifest), current.manifest.max_fp)
    if isinstance(outcome, str):
        return Decision(None, f"{outcome}. {comparison}")
    model = successor.model
    manifest = msgspec.structs.replace(model.manifest, id="", lineage=outcome)
    return Decision(
        Model(manifest, model.classifier, model.evidence, model.typical), str(comparison)
    )


def _judge_early(
    current: Model,
    successor: Trained,
    examples: Sequence[Example],
    unsure: Sequence[Example],
    plan: Plan,
) -> Decision:
    """With so little mail, all of it judges, each message by a model that hadn't learned it."""
    mail = [*examples, *unsure]
    spam = np.array([example.spam for example in mail])
    after = np.append(successor.fit.scores, score_examples(successor.model, unsure, plan))
    before = score_examples(current, mail, plan) >= SPAM_SCORE
    # The current model may since have learned a message, so the verdict that it got counts.
    judged = np.array([example.features.verdict is not None for example in mail])
    learned = current.manifest.young & (np.arange(len(mail)) < len(examples))
    before = np.where(judged & learned, [example.flagged for example in mail], before)
    # Mail that only passed may be spam, and a close call often is.
    sure = np.array([example.trusted for example in mail]) & (np.arange(len(mail)) < len(examples))
    sure[successor.fit.scale.overlooked] = False

    def count(title: str, is_spam: bool, rows: Flags) -> Count:
        flagged = (int(flags[rows].sum()) for flags in (before, after >= SPAM_SCORE))
        return Count(title, is_spam, int(rows.sum()), *flagged)

    ham = count("wanted mail flagged", False, ~spam & sure)
    rescued = count(
        "other rescued mail flagged", False, ~spam & ~sure & np.array([e.corrected for e in mail])
    )
    caught = count("spam caught", True, spam)
    account = _better_and_worse([ham, rescued, caught])
    if ham.after > max(ham.before, current.manifest.max_fp * ham.total + (ham.total >= FAIR_HAM)):
        return Decision(None, f"it flags more wanted mail. {account}")
    grown = current.manifest.young and not successor.data.young
    if caught.gain + RESCUE_WORTH * (ham.gain + rescued.gain) <= 0 and not (
        grown and ham.gain >= 0
    ):
        return Decision(None, f"it is no better. {account}")
    return Decision(successor.model, account)


def _better_and_worse(counts: Sequence[Count]) -> str:
    kinds = {"Better": 1, "Worse": -1, "The same": 0}
    found = {
        k: [str(c) for c in counts if c.total and np.sign(c.gain) == s] for k, s in kinds.items()
    }
    return " ".join(f"{kind}: {'; '.join(each) or 'nothing'}." for kind, each in found.items())


def decide(counts: Comparison, lineage: Lineage, budget: float) -> Lineage | str:
    """The successor's lineage, or why it is kept back. False positives first, misses second."""
    ham, rescued, live, sorted_spam = counts.ham, counts.rescued, counts.live, counts.sorted
    if ham.total < MIN_HAM or live.total + sorted_spam.total < MIN_SPAM:
        return f"a comparison needs {MIN_HAM} recent ham and {MIN_SPAM} spam that nobody reported"
    within_budget = budget * ham.total + EXTRA_FALSE_POSITIVES
    most = max(ham.before + EXTRA_FALSE_POSITIVES, within_budget)
    if max(ham.after, counts.refitted_ham.after) > most:
        return "it flags more wanted mail"

    gain = min(lineage.gain + live.gain / max(counts.arrived, 1), MOST_SAVED)
    if gain >= -LIVE_LOSS and sorted_spam.gain >= -SORTED_LOSS * sorted_spam.total:
        return msgspec.structs.replace(lineage, gain=gain)
    before, after = ham.before + rescued.before - counts.careless, ham.after + rescued.after
    lost = max(-gain, -sorted_spam.gain / max(sorted_spam.before, 1))
    if before > within_budget and after < before / 2 and lost <= LOSS_FOR_THE_BUDGET:
        catch = sorted_spam.after / sorted_spam.total if sorted_spam.total else lineage.catch
        return Lineage(lineage.since, catch)
    return "it catches less spam"


def _compare(
    current: Model,
    successor: Trained,
    examples: Sequence[Example],
    unsure: Sequence[Example],
    plan: Plan,
) -> Comparison:
    def flags(model: Model, mail: Sequence[Example]) -> Flags:
        return score_examples(model, mail, plan) >= SPAM_SCORE

    def count(title: str, spam: bool, mail: Sequence[Example]) -> Count:
        before, after = (int(flags(model, mail).sum()) for model in (current, successor.model))
        return Count(title, spam, len(mail), before, after)

    data, fit, manifest = successor.data, successor.fit, current.manifest
    is_ham = ~data.labels & ~data.corrected
    ham = list(compress(examples, fit.judged & is_ham))
    # For the ham that the current model has learned, its own held-out rate stands in.
    unseen = [e for e in ham if (e.arrival or -math.inf) > (manifest.newest or -math.inf)]
    rate = (
        manifest.holdout.false_positives / max(manifest.holdout.ham, 1) if manifest.holdout else 0
    )
    before = int(flags(current, unseen).sum() + round(rate * (len(ham) - len(unseen))))
    after = int((fit.judged_scores[is_ham[fit.judged]] >= SPAM_SCORE).sum())
    title, trial = "recent wanted mail flagged", fit.trial
    reports = list(compress(examples, data.corrected))
    return Comparison(
        ham=Count(title, False, len(ham), before, after),
        refitted_ham=count(title, False, ham),
        rescued=count("rescued mail flagged", False, [e for e in reports if e.trusted]),
        reported=count("reported spam caught", True, [e for e in reports if e.spam]),
        live=count("new Junk and close calls flagged", True, unsure),
        sorted=Count(
            "sorted spam caught, against the last `baleen train`",
            True,
            trial.spam,
            round(lineage_of(manifest).catch * trial.spam),
            trial.caught,
        ),
        arrived=len(unsure) + int((data.labels & ~data.trusted).sum()),
        careless=round(CARELESS_SHARE * len(reports)),
    )

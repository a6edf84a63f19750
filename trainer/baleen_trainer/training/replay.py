"""Living through a stream of mail: verdicts, folders, users' reports and periodic retraining.

A mistake that nobody reports stays in the wrong folder, and retraining sees only folders and
reports, by the same code as `baleen retrain`. The true labels serve only to keep the score.
"""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from baleen_core.model import SPAM_SCORE, Model
from baleen_trainer.folds import Flags
from baleen_trainer.training import retraining
from baleen_trainer.training.examples import DAY, Example, sort_out
from baleen_trainer.training.extraction import Plan
from baleen_trainer.training.pipeline import train
from baleen_trainer.training.promotion import judge

PERIOD = 7 * DAY  # between retrainings; the stream's own dates only give its order
REPORTERS = 20


@dataclass(frozen=True)
class Users:
    reported: float  # the share of mistakes that they report
    wrong: float  # the share of their reports that are about a right verdict


@dataclass
class History:
    """For each replayed message: its true label, the two verdicts, and whether it was reported."""

    labels: Flags
    flagged_when_frozen: Flags
    flagged: list[bool] = field(default_factory=list)
    reported: list[bool] = field(default_factory=list)
    retrains: list[int] = field(default_factory=list)
    promotions: int = 0


def replay(
    model: Model,
    learned: Sequence[Example],
    stream: Sequence[Example],
    plan: Plan,
    *,
    retrains: int,
    users: Users,
    tell: Callable[[str], None],
) -> History:
    """`model` was trained on `learned`, and `plan` has the columns of its mask."""
    labels = np.array([example.spam for example in stream])
    history = History(labels, retraining.score_examples(model, stream, plan) >= SPAM_SCORE)
    options = retraining.options_for(model.manifest, search=False)
    chance = random.Random(model.manifest.seed)
    start = model.manifest.newest or 0.0
    filed, reports = list(learned), []

    for number, rows in enumerate(np.array_split(np.arange(len(stream)), retrains + 1)):
        times = start + PERIOD * (number + np.linspace(0, 1, len(rows) + 1)[1:])
        mail = [replace(stream[row], arrival=float(t)) for row, t in zip(rows, times, strict=True)]
        scores = retraining.score_examples(model, mail, plan)
        delivered = [_deliver(e, float(score)) for e, score in zip(mail, scores, strict=True)]
        reported = _reported(mail, delivered, users, chance)
        for example, is_reported in zip(delivered, reported, strict=True):
            history.flagged.append(example.spam)
            history.reported.append(is_reported)
            filed.append(replace(example, spam=example.spam != is_reported))
            if is_reported:
                reports.append(replace(filed[-1], reporter=str(chance.randrange(REPORTERS))))
        if number == retrains:
            break
        examples, unsure = sort_out(filed, reports, now=start + PERIOD * (number + 1))
        decision = judge(model, train(examples, plan, options), examples, unsure, plan)
        history.retrains.append(len(history.flagged))
        outcome = "promoted" if decision.model else "not promoted"
        tell(f"After {len(history.flagged):,} messages, {outcome}: {decision.reason}")
        if decision.model:
            model = decision.model
            history.promotions += 1
    return history


def _deliver(example: Example, score: float) -> Example:
    """The message as it is found in the folder that its verdict sent it to."""
    return replace(retraining.with_verdict(example, score), spam=score >= SPAM_SCORE)


def _reported(
    mail: list[Example], delivered: list[Example], users: Users, chance: random.Random
) -> list[bool]:
    mistaken = [true.spam != filed.spam for true, filed in zip(mail, delivered, strict=True)]
    expected_wrong = users.reported * sum(mistaken) * users.wrong / (1 - users.wrong)
    wrongly = expected_wrong / max(mistaken.count(False), 1)
    return [chance.random() < (users.reported if mistake else wrongly) for mistake in mistaken]

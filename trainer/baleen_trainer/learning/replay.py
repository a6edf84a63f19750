"""Living through a stream of mail: verdicts, folders, users' reports, memory and retraining.

A mistake that nobody reports stays in the wrong folder, and retraining sees only folders and
reports, by the same code as `baleen retrain`. The true labels serve only to keep the score.
"""

import random
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from baleen_core.columns.weights import Floats
from baleen_core.memory import ladder
from baleen_core.memory.traits import person
from baleen_core.model.manifest import SPAM_SCORE
from baleen_core.model.model import Model
from baleen_trainer.features.examples import DAY, Example, sort_out
from baleen_trainer.features.extraction import Plan
from baleen_trainer.folds import Flags
from baleen_trainer.learning import history, retraining
from baleen_trainer.learning.pipeline import train
from baleen_trainer.learning.promotion import judge

WEEKS = 11  # that the mail is taken to span; its own dates only give its order


@dataclass(frozen=True)
class Users:
    reported: float  # the share of mistakes that they report
    wrong: float  # the share of their reports that are about a right verdict
    count: int = 20  # each message goes to one of them
    delay: int = 50  # messages that arrive before a report is made


@dataclass
class History:
    """For each replayed message: its true label, two scores, and whether it was reported."""

    labels: Flags
    frozen_scores: Floats  # from the first model alone
    scores: list[float] = field(default_factory=list)
    reported: list[bool] = field(default_factory=list)
    retrains: list[int] = field(default_factory=list)
    promotions: int = 0


class Site:
    """The folders, the reports and the memory, as the mail arrives."""

    def __init__(self, learned: Sequence[Example], users: Users, seed: int, today: int) -> None:
        self.filed: list[Example] = list(learned)
        self.reports: list[Example] = []
        self._users, self._chance = users, random.Random(seed)
        self._on_their_way: deque[tuple[int, Example]] = deque()
        self._mistakes = self._delivered = 0
        self._memory = ladder.Scratch()
        days = history.days_of(learned)
        history.seed(self._memory, learned, (day + today - 1 - days[-1] for day in days))

    def deliver(self, example: Example, score: float, model: Model) -> tuple[float, bool]:
        """File a message. Give its final score, and whether it is going to be reported."""
        day, traits = int((example.arrival or 0) // DAY), example.features.traits
        self.take_reports(day)
        user = f"{self._chance.randrange(self._users.count)}@site"
        alone, score = score, self.peek(example, score, model, user)
        ladder.note_scanned(self._memory, traits, alone, day)
        flagged = score >= SPAM_SCORE
        self.filed.append(replace(retraining.with_verdict(example, score), spam=flagged))
        if reported := self._is_reported(mistaken=flagged != example.spam):
            report = replace(
                self.filed[-1], spam=not flagged, reporter=user, for_everyone=self._users.count == 1
            )
            self._on_their_way.append((len(self.filed) - 1, report))
        return score, reported

    def peek(self, example: Example, score: float, model: Model, user: str = "0@site") -> float:
        """The final score that a message would get."""
        day = int((example.arrival or 0) // DAY)
        recollection = ladder.recall(self._memory, example.features.traits, [person(user)], day)
        return model.with_memory({"model": score}, recollection).total

    def _is_reported(self, *, mistaken: bool) -> bool:
        self._mistakes += mistaken
        self._delivered += 1
        users = self._users
        wrong = users.reported * self._mistakes * users.wrong / (1 - users.wrong)
        share = users.reported if mistaken else wrong / max(self._delivered - self._mistakes, 1)
        return self._chance.random() < share

    def take_reports(self, day: int) -> None:
        while self._on_their_way and self._on_their_way[0][0] + self._users.delay < len(self.filed):
            row, report = self._on_their_way.popleft()
            self.filed[row] = replace(report, reporter=None)
            self.reports.append(report)
            user = person(report.reporter or "")
            word = ladder.Report(report.spam, user[1], [user], report.for_everyone)
            ladder.note_report(self._memory, report.features.traits, word, day)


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
    record = History(labels, retraining.score_examples(model, stream, plan))
    start = model.manifest.newest or DAY * (max(history.days_of(learned)) + 1)
    site = Site(learned, users, model.manifest.seed, today=int(start // DAY))

    for number, rows in enumerate(np.array_split(np.arange(len(stream)), retrains + 1)):
        times = start + (rows + 1) * WEEKS * 7 * DAY / len(stream)
        mail = [replace(stream[row], arrival=float(t)) for row, t in zip(rows, times, strict=True)]
        for example, alone in zip(mail, retraining.score_examples(model, mail, plan), strict=True):
            score, reported = site.deliver(example, float(alone), model)
            record.scores.append(score)
            record.reported.append(reported)
        if number == retrains:
            break
        examples, unsure = sort_out(site.filed, site.reports, now=times[-1])
        options = retraining.options_for(model.manifest, unsure, search=False)
        decision = judge(model, train(examples, plan, options), examples, unsure, plan)
        record.retrains.append(len(record.scores))
        outcome = "promoted" if decision.model else "not promoted"
        tell(f"After {len(record.scores):,} messages, {outcome}: {decision.reason}")
        if decision.model:
            model = decision.model
            record.promotions += 1
    return record

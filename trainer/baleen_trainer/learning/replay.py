"""Simulate a site on a stream of mail: verdicts, folders, users' reports, memory and retraining.

A mistake that nobody reports stays in the wrong folder, and retraining sees only folders and
reports, by the same code as `baleen retrain`. The true labels serve only to count mistakes.
"""

import random
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from baleen_core.columns.weights import Floats
from baleen_core.days import DAY_SECONDS
from baleen_core.memory import entries, ladder, reports
from baleen_core.memory.notes import Scanned
from baleen_core.memory.traits import person
from baleen_core.model.manifest import SPAM_SCORE
from baleen_core.model.model import Model
from baleen_core.model.score import BY_HISTORY, BY_MODEL, JUNKING, Score
from baleen_trainer.features.examples import Example
from baleen_trainer.features.extraction import Plan
from baleen_trainer.folds import Flags
from baleen_trainer.learning import plans, points, retraining
from baleen_trainer.learning.labels import choose
from baleen_trainer.learning.pipeline import learn
from baleen_trainer.learning.promotion import Decision, judge
from baleen_trainer.learning.scoring import score_examples

WEEKS = 11  # that the mail is taken to span; its own dates only give its order


@dataclass(frozen=True)
class Users:
    """How the simulated users report."""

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

    def __init__(
        self,
        learned: Sequence[Example],
        users: Users,
        seed: int,
        today: int,
        left_out: tuple[str, ...] = (),
    ) -> None:
        self._left_out = left_out
        self.filed: list[Example] = list(learned)
        self.reports: list[Example] = []
        self._users, self._chance = users, random.Random(seed)
        self._on_their_way: deque[tuple[int, Example]] = deque()
        self._mistakes = self._delivered = 0
        self._memory = entries.Scratch()
        days = points.days_of(learned)
        points.seed(self._memory, learned, (day + today - 1 - days[-1] for day in days))

    def deliver(self, example: Example, score: float, model: Model) -> tuple[float, bool]:
        """File a message. Give its final score, and whether it is going to be reported."""
        day, traits = int((example.arrival or 0) // DAY_SECONDS), example.features.traits
        self.take_reports(day)
        user = f"{self._chance.randrange(self._users.count)}@site"
        served = self.peek(example, score, model, user)
        if served.decided_by not in JUNKING:
            Scanned(traits, score, (), [person(user)[1]]).apply(self._memory, day)
        score, flagged = served.total, served.total >= SPAM_SCORE
        overruled = served.decided_by not in (BY_MODEL, BY_HISTORY)
        judged = retraining.with_verdict(example, score, overruled=overruled)
        self.filed.append(replace(judged, spam=flagged))
        if reported := self._is_reported(mistaken=flagged != example.spam):
            report = replace(
                self.filed[-1], spam=not flagged, reporter=user, for_everyone=self._users.count == 1
            )
            self._on_their_way.append((len(self.filed) - 1, report))
        return score, reported

    def peek(self, example: Example, score: float, model: Model, user: str = "0@site") -> Score:
        """The final score that a message would get."""
        day = int((example.arrival or 0) // DAY_SECONDS)
        recollection = ladder.recall(self._memory, example.features.traits, [person(user)], day)
        return model.with_memory({BY_MODEL: score}, recollection)

    def _is_reported(self, *, mistaken: bool) -> bool:
        """Draw whether a verdict gets reported. A right one does if users report wrongly."""
        self._mistakes += mistaken
        self._delivered += 1
        users = self._users
        wrong = users.reported * self._mistakes * users.wrong / (1 - users.wrong)
        share = users.reported if mistaken else wrong / max(self._delivered - self._mistakes, 1)
        return self._chance.random() < share

    def retrain(self, model: Model, plan: Plan, now: float) -> tuple[Model, Decision]:
        """Fit a successor, with no holdout. Return the model that serves from now on, and why."""
        examples = choose(self.filed, self.reports, now, model.manifest.max_fp)
        search = plans.is_search_due(model.manifest)
        options = retraining.options_for(model.manifest, search=search)
        successor = learn(examples, plan, replace(options, left_out=self._left_out))
        decision = judge(model, successor, examples, plan)
        return model if decision.objection else successor.model, decision

    def take_reports(self, day: int) -> None:
        """Apply the reports whose delay has passed to the folders and to memory."""
        while self._on_their_way and self._on_their_way[0][0] + self._users.delay < len(self.filed):
            row, report = self._on_their_way.popleft()
            self.filed[row] = replace(report, reporter=None)
            self.reports.append(report)
            user = person(report.reporter or "")
            said = reports.Report(report.spam, user[1], [user], report.for_everyone)
            reports.note_report(self._memory, report.features.traits, said, day * DAY_SECONDS)


def replay(
    model: Model,
    learned: Sequence[Example],
    stream: Sequence[Example],
    plan: Plan,
    *,
    retrains: int,
    users: Users,
    tell: Callable[[str], None] = lambda line: None,
    left_out: tuple[str, ...] = (),
) -> History:
    """Deliver `stream` to a simulated site, retraining at even intervals.

    `model` was trained on `learned`, and `plan` has every column of its recipe.
    """
    labels = np.array([example.spam for example in stream])
    record = History(labels, score_examples(model, stream, plan))
    start = model.manifest.newest or DAY_SECONDS * (max(points.days_of(learned), default=0) + 1)
    site = Site(learned, users, model.manifest.seed, int(start // DAY_SECONDS), left_out)

    for number, rows in enumerate(np.array_split(np.arange(len(stream)), retrains + 1)):
        times = start + (rows + 1) * WEEKS * 7 * DAY_SECONDS / len(stream)
        mail = [replace(stream[row], arrival=float(t)) for row, t in zip(rows, times, strict=True)]
        for example, alone in zip(mail, score_examples(model, mail, plan), strict=True):
            score, reported = site.deliver(example, float(alone), model)
            record.scores.append(score)
            record.reported.append(reported)
        if number == retrains:
            break
        record.retrains.append(len(record.scores))
        successor, decision = site.retrain(model, plan, now=times[-1])
        outcome = "not promoted" if decision.objection else "promoted"
        tell(f"After {len(record.scores):,} messages, {outcome}: {decision}")
        record.promotions += successor is not model
        model = successor
    return record

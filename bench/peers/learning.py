"""Filters that learn from users' reports: along a stream, and from nothing.

Every mistake is reported. The peers learn each report at once, and Baleen's memory does. Baleen's
model learns only where a retraining is named.
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from baleen_core.days import DAY_SECONDS
from baleen_core.model.manifest import SPAM_SCORE
from baleen_core.model.model import STARTER, Model
from baleen_trainer.features.examples import Example
from baleen_trainer.features.extraction import Plan
from baleen_trainer.features.gathering import gather
from baleen_trainer.folds import evenly
from baleen_trainer.learning.replay import Site, Users
from baleen_trainer.learning.scoring import score_examples
from baleen_trainer.measures import ranking_error
from baleen_trainer.recipes.catalogue import DEFAULT
from baleen_trainer.sources.mail import Mail
from bench.filters import Filter
from bench.peers.figures import percent, table
from bench.peers.run import Labels, Run, labels, paths, progress
from bench.streams import Sample

PLAN = Plan.of_groups(DEFAULT.groups, keywords=0)
LEARNERS = {"bogofilter": "bogofilter", "rspamd": "rspamd-bulk"}
REPORTS = (0, 10, 50, 200)
JUDGED = 600  # messages, on which a filter is measured after so many reports
DAILY_MAIL = 40


def mistakes(spam: Labels, flagged: Labels) -> str:
    return f"{(flagged & ~spam).sum()} / {(~flagged & spam).sum()}"


def live(
    peer: Filter, samples: Sequence[Sample], delay: int, most: float = math.inf
) -> list[float]:
    """Score in order, learning each mistake about `delay` messages later, up to `most` of them."""
    scores: list[float] = []
    waiting: deque[int] = deque()
    step = max(delay // 5, 1)
    for start in range(0, len(samples), step):
        while waiting and waiting[0] + delay < start + step and most:
            reported = waiting.popleft()
            # Starting from nothing, it is also given a ham, without which it would flag nothing.
            ham = [s for s in samples[: reported * (most < math.inf)] if not s.spam]
            peer.learn([samples[reported], *ham[-1:]])
            most -= 1
        if not most:
            break
        scores += peer.score(paths(samples[start : start + step]))
        waiting += (
            n for n in range(start, len(scores)) if (scores[n] >= peer.cutoff) != samples[n].spam
        )
    return scores


def measure_replay(run: Run) -> Iterator[str]:
    """The peers, to stand beside what `bench.scoreboard` gives for Baleen."""
    peers, rows = [name for name in LEARNERS if name in run.peers], []
    for stream in run.streams:
        progress(f"replaying {stream}")
        spam = labels(run.stream(stream).test)
        row = [stream, f"{(~spam).sum()} / {spam.sum()}"]
        for name in peers:
            mail = run.stream(stream, name)
            with run.peer(LEARNERS[name]) as peer:
                peer.learn(mail.train)
                scores = np.array(live(peer, mail.test, Users.delay))
            error = percent(ranking_error(spam, scores), 3)
            row.append(f"{mistakes(spam, scores >= peer.cutoff)} / {error}")
        rows.append(row)
    title = "False positives / spams missed / 1-AUC %, with every mistake reported 50 messages late"
    yield table(title, ["Stream", "Ham / spam", *peers], rows)


class Server:
    """Baleen at a site, which a gateway is if it has no `mailboxes`."""

    def __init__(self, model: Model, learned: list[Example], *, mailboxes: bool = True) -> None:
        self.model, self.reports, self._mailboxes = model, 0, mailboxes
        self._now = (len(learned) // DAILY_MAIL + 2) * float(DAY_SECONDS)
        self._site = Site(learned, Users(1.0, 0.0, delay=0), 0, int(self._now // DAY_SECONDS))

    def deliver(self, example: Example) -> bool:
        self._now += DAY_SECONDS / DAILY_MAIL
        alone = float(score_examples(self.model, [example], PLAN)[0])
        score, reported = self._site.deliver(replace(example, arrival=self._now), alone, self.model)
        self.reports += reported
        return score >= SPAM_SCORE

    def flags(self, examples: Sequence[Example]) -> Labels:
        alone = score_examples(self.model, examples, PLAN)
        pairs = zip(examples, alone, strict=True)
        scores = [
            self._site.peek(replace(e, arrival=self._now), s, self.model).total for e, s in pairs
        ]
        return np.array(scores) >= SPAM_SCORE

    def retrain(self) -> None:
        self._site.take_reports(int(self._now // DAY_SECONDS))
        filed = self._site.filed
        self._site.filed = filed if self._mailboxes else []
        self.model = self._site.retrain(self.model, PLAN, self._now)[0]
        self._site.filed = filed


def read(samples: Sequence[Sample], plan: Plan = PLAN) -> list[Example]:
    return gather((Mail(str(s.path), Path(s.path).read_bytes(), s.spam) for s in samples), plan)


def split(samples: list[Sample]) -> tuple[list[Sample], list[Sample]]:
    cut = len(samples) * 2 // 3
    return samples[:cut], evenly(samples[cut:], JUDGED)


def measure_from_nothing(run: Run) -> Iterator[str]:
    """On second halves only, since the starter has learned from the first of `spamassassin`."""
    peers, rows = [name for name in LEARNERS if name in run.peers], []
    for stream in run.streams:
        progress(f"starting from nothing on {stream}")
        delivered, judged = map(read, split(run.stream(stream).test))
        spam = np.array([example.spam for example in judged])

        def cell(flagged: Labels, spam: Labels = spam) -> str:
            return f"{percent(flagged[spam].mean(), 0)} / {percent(flagged[~spam].mean())}"

        columns = []
        for mailboxes in (True, False):
            server, mail = Server(Model.load(STARTER), [], mailboxes=mailboxes), iter(delivered)
            columns.append([])
            for count in REPORTS:
                while server.reports < count and (example := next(mail, None)):
                    server.deliver(example)
                server.retrain()
                fewer = f" ({server.reports})" * (server.reports < count)
                columns[-1].append(cell(server.flags(judged)) + fewer)
        for name in peers:
            coming, later = split(run.stream(stream, name).test)
            columns.append([])
            with run.peer(LEARNERS[name]) as peer:
                for before, count in zip((0, *REPORTS), REPORTS, strict=False):
                    coming = coming[len(live(peer, coming, 0, count - before)) :]
                    columns[-1].append(cell(np.array(peer.score(paths(later))) >= peer.cutoff))
        rows += [[stream, *row] for row in zip(REPORTS, *columns, strict=True)]
    title = "Spam caught % / wanted mail flagged %, after so many reports (or all that there were)"
    yield table(title, ["Stream", "Reports", "baleen", "baleen, no mailboxes", *peers], rows)

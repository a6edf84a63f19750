"""Run the learner over all the public mail, and print its mistakes beside those of release 0.2.0.

BALEEN_CORPORA=DIR python -m bench.scoreboard [--retrains N] [--set NAME=VALUE]... [PART...]

The mail is read once and cached. `--set` tries another value for a constant of `tuning`.
"""

import argparse
import math
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from joblib import Memory, Parallel, delayed

from baleen_core.model.manifest import SPAM_SCORE
from baleen_core.model.model import STARTER, Model
from baleen_trainer import tuning
from baleen_trainer.features.cache import reader_digest
from baleen_trainer.features.examples import Example
from baleen_trainer.features.extraction import Plan
from baleen_trainer.features.gathering import gather, tell_skipped
from baleen_trainer.folds import evenly
from baleen_trainer.learning import general
from baleen_trainer.learning.labels import choose
from baleen_trainer.learning.pipeline import Options, train
from baleen_trainer.learning.replay import Users, replay
from baleen_trainer.learning.scoring import score_examples
from baleen_trainer.measures import ranking_error
from baleen_trainer.recipes.catalogue import DEFAULT
from baleen_trainer.sources.index import read_index
from baleen_trainer.sources.mail import read_path
from bench.streams import STREAMS, index_of
from models import build

PLAN = Plan.of_groups(DEFAULT.groups, DEFAULT.keywords)
THINNED, THIN_SIZE, THIN_SAMPLES = ("spamassassin", "enron1", "enron2"), 520, 4
MODERN = ("commercial", "assorted", "newsletters", "notices", "bounces")
USERS = {
    "all reported": Users(1.0, 0.0),
    "a fifth reported": Users(0.2, 0.0),
    "none reported": Users(0.0, 0.0),
}
# False positives and misses of release 0.2.0, commit db16760.
RELEASED = {
    "whole, frozen": "0.07% / 9.6%",
    "whole, all reported": "0.15% / 5.0%",
    "whole, a fifth reported": "0.11% / 7.6%",
    "whole, none reported": "0.06% / 8.6%",
    "thinned, frozen": "0.25% / 43.1%",
    "thinned, all reported": "0.30% / 28.5%",
    "thinned, a fifth reported": "0.30% / 33.2%",
    "thinned, none reported": "0.30% / 35.5%",
    "careless, all reported, 5% wrongly": "0.15% / 5.8%",
    "spam in inboxes, frozen": "0.00% / 91.5%",
}
Result = tuple[str, np.ndarray, np.ndarray]  # a row's title, the true labels, and the scores

_disk = Memory(Path(tempfile.gettempdir(), "baleen-scoreboard"), verbose=0)


@_disk.cache
def _read(name: str, plan: Plan, reader: bytes) -> list[Example]:
    if name in (*STREAMS, "commercial"):
        return gather(read_index(index_of(name), tell_skipped), plan)
    folders = sorted((index_of("commercial").parents[1] / name).glob("*am"))
    mail = (replace(m, spam=f.name == "spam") for f in folders for m in read_path(f, tell_skipped))
    return gather(mail, plan)


@lru_cache(maxsize=8)
def mail_of(name: str) -> list[Example]:
    return _read(name, PLAN, reader_digest())


def halves(mail: list[Example]) -> tuple[list[Example], list[Example]]:
    return mail[: len(mail) // 2], mail[len(mail) // 2 :]


def trained(mail: list[Example], *left_out: str) -> Model:
    return train(choose(mail, [], math.inf), PLAN, Options(DEFAULT, left_out=left_out)).model


def judged(title: str, model: Model, mail: list[Example]) -> Result:
    return title, np.array([e.spam for e in mail]), score_examples(model, mail, PLAN)


def frozen_and_replayed(
    title: str,
    mail: tuple[list[Example], list[Example]],
    users: dict[str, Users],
    retrains: int,
    *left_out: str,
) -> Iterator[Result]:
    """Train on the first mail, and judge the second: frozen, and replayed for each kind of user."""
    model = trained(mail[0], *left_out)
    yield judged(f"{title}, frozen", model, mail[1])
    for kind, each in users.items():
        record = replay(model, *mail, PLAN, retrains=retrains, users=each, left_out=left_out)
        yield f"{title}, {kind}", record.labels, np.array(record.scores)


def frozen(stream: str, retrains: int) -> Iterator[Result]:
    """The first half's model, unchanged, on the second half."""
    return frozen_and_replayed("whole", halves(mail_of(stream)), {}, retrains)


def whole(stream: str, retrains: int) -> Iterator[Result]:
    """The same, and replayed with users who report all, some or none of the mistakes."""
    return frozen_and_replayed("whole", halves(mail_of(stream)), USERS, retrains)


def careless(stream: str, retrains: int) -> Iterator[Result]:
    """Wrong reports; and first inboxes in which a twentieth of the spam was left."""
    first, second = halves(mail_of(stream))
    users = {"all reported, 5% wrongly": Users(1.0, 0.05)}
    yield list(frozen_and_replayed("careless", (first, second), users, retrains))[-1]
    read = [replace(e, spam=e.spam and number % 20 > 0) for number, e in enumerate(first)]
    yield from frozen_and_replayed("spam in inboxes", (read, second), {}, retrains)


def thinned(stream: str, retrains: int) -> Iterator[Result]:
    """Small sites with one user, each an even sample of the stream."""
    users = {kind: replace(each, count=1, delay=5) for kind, each in USERS.items()}
    for start in range(THIN_SAMPLES):
        sample = evenly(mail_of(stream)[start:], THIN_SIZE)
        yield from frozen_and_replayed("thinned", halves(sample), users, retrains)


def modern(stream: str, retrains: int) -> Iterator[Result]:
    """A small site with today's mail, either way round, which the general mail must then lack."""
    users = {"all reported": Users(1.0, 0.0, count=1, delay=5)}
    for step in (1, -1):
        yield from frozen_and_replayed(
            stream, halves(mail_of(stream))[::step], users, retrains, stream
        )


def unfamiliar(source: str, retrains: int) -> Iterator[Result]:
    """A source's mail, judged by models whose general mail lacks it."""
    shipped = general.load()
    starter = build.starter(shipped.only(shipped.sources != source))
    yield judged("left out, the starter", starter, mail_of(source))
    for site in ("spamassassin", "lists", "enron1"):
        first = halves(mail_of(site))[0]
        for size in (6, 20, 80, 1000):
            classes = (evenly([e for e in first if e.spam == spam], size) for spam in (False, True))
            model = trained([e for each in classes for e in each], source)
            yield judged(f"left out, {size:,} of each", model, mail_of(source))


def drifting(streams: tuple[str, str], retrains: int) -> Iterator[Result]:
    """Every third message of the second half is another stream's wanted mail."""
    first, second = (evenly(half, 2000) for half in halves(mail_of(streams[0])))
    foreign = evenly([e for e in halves(mail_of(streams[1]))[1] if not e.spam], len(second) // 2)
    mixed = [e for n, new in enumerate(foreign) for e in (*second[2 * n : 2 * n + 2], new)]
    return frozen_and_replayed(
        "drifting", (first, mixed), {"all reported": USERS["all reported"]}, retrains
    )


def from_nothing(stream: str, retrains: int) -> Iterator[Result]:
    """A site that begins with the starter, and learns only from what it is delivered."""
    mail = evenly(halves(mail_of(stream))[1], 1000)
    users = Users(1.0, 0.0, count=1, delay=5)
    record = replay(Model.load(STARTER), [], mail, PLAN, retrains=retrains, users=users)
    yield "from the starter, frozen", record.labels, record.frozen_scores
    yield "from the starter, all reported", record.labels, np.array(record.scores)


PARTS = {
    "frozen": (frozen, STREAMS[::-1]),
    "whole": (whole, STREAMS[::-1]),
    "thinned": (thinned, THINNED),
    "modern": (modern, ["commercial"]),
    "unfamiliar": (unfamiliar, MODERN),
    "careless": (careless, STREAMS[::-1]),
    "drifting": (
        drifting,
        [("lists", "spamassassin"), ("enron1", "spamassassin"), ("enron4", "enron5")],
    ),
    "from-nothing": (from_nothing, ["lists", "spamassassin", "enron1"]),
}


def run(part: str, subject: object, args: argparse.Namespace) -> list[Result]:
    for name, _, value in (change.partition("=") for change in args.set):
        setattr(tuning, name, type(getattr(tuning, name))(value))
    return list(PARTS[part][0](subject, args.retrains))


def row(title: str, results: list[Result]) -> str:
    """Sum up results as a row of the table. The mean 1-AUC is as docs/benchmarks.md has it."""
    labels, scores = (np.concatenate(each) for each in list(zip(*results, strict=True))[1:])
    flagged = scores >= SPAM_SCORE
    mistakes = (int((flagged & ~labels).sum()), int((~flagged & labels).sum()))
    cells = [
        f"{count:,} of {total:,} ({count / max(total, 1):.2%})"
        for count, total in zip(mistakes, ((~labels).sum(), labels.sum()), strict=True)
    ]
    errors = [ranking_error(*one[1:]) for one in results if 0 < one[1].mean() < 1]
    each = " ".join(
        f"{((s >= SPAM_SCORE) & ~spam).sum()}/{((s < SPAM_SCORE) & spam).sum()}"
        for _, spam, s in results
    )
    hard = errors[1:] if len(results) == len(STREAMS) else errors  # `lists` comes first.
    mean = np.exp(np.log(np.maximum(hard, 0.0002)).mean())
    released = RELEASED.get(title, "")
    return f"| {title} | {' | '.join(cells)} | {released} | {mean:.3%} | {each} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parser.add_argument("--retrains", type=int, default=10)
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    args = parser.parse_args()
    print("| Run | False positives | Missed | Released | Mean 1-AUC | Each |")
    print("| --- " * 6 + "|")
    for part in args.parts or [part for part in PARTS if part != "frozen"]:
        rows = defaultdict(list)
        for results in Parallel(-1)(delayed(run)(part, one, args) for one in PARTS[part][1]):
            for result in results:
                rows[result[0]].append(result)
        print(*(row(*pair) for pair in rows.items()), sep="\n", flush=True)


if __name__ == "__main__":
    from bench import scoreboard  # Workers find its functions by that name.

    scoreboard.main()

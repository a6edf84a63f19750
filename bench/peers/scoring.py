"""CPU per message from file to score: `baleen check` beside bogofilter in bulk mode."""

from collections.abc import Iterator
from pathlib import Path

from bench.filters import Filter
from bench.filters.baleen import Baleen
from bench.peers.figures import table
from bench.peers.run import Run, paths

STREAMS = ("spamassassin", "lists")
REPEATS = 5


def measure(run: Run) -> Iterator[str]:
    rows = [row for stream in STREAMS if stream in run.streams for row in compare(run, stream)]
    heads = ["Stream", "Start-up", "Baleen, ms", "bogofilter, ms", "Ratio"]
    yield table(f"Scoring CPU per message, the least of {REPEATS} turns each", heads, rows)


def compare(run: Run, stream: str) -> Iterator[list[str]]:
    tidied = run.stream(stream, "bogofilter")
    mail = paths(tidied.test)  # The same files for both.
    with Baleen(model=run.model(stream)) as baleen, run.peer("bogofilter") as bogofilter:
        bogofilter.learn(tidied.train)
        jobs = [(each, some) for each in (baleen, bogofilter) for some in (mail, mail[:1])]
        turns = [[cost(*job) for job in jobs] for _ in range(REPEATS)]
    ours, our_start, theirs, their_start = (min(costs) for costs in zip(*turns, strict=True))
    for title, pair in (
        ("left out", (ours - our_start, theirs - their_start)),
        ("counted", (ours, theirs)),
    ):
        each = [f"{1000 * seconds / len(mail):.3f}" for seconds in pair]
        yield [stream, title, *each, f"{pair[0] / pair[1]:.2f}"]


def cost(scorer: Filter, mail: list[Path]) -> float:
    started = scorer.cpu()
    scorer.score(mail)
    return scorer.cpu() - started

"""How training grows from 10,000 messages to 100,000, and what a routine retrain costs.

The streams hold about 52,000 messages. The rest are copies with every letter shifted, so they
are distinct and bring new words, as more real mail would.
"""

import re
import string
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench import disguises, streams, usage
from bench.filters.baleen import PROGRAM, write_index
from bench.peers.figures import table
from bench.peers.run import Run, progress
from bench.streams import Sample
from rigs import ServerError

SIZES = (10_000, 100_000)
RETRAIN_STREAM = "lists"
SAMPLING_INTERVAL = 0.25
LOWER = string.ascii_lowercase
SHIFT = str.maketrans(LOWER, LOWER[13:] + LOWER[:13])
NAMING = re.compile(rb"^((?:Message-ID|Subject):\s*<?)", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Cost:
    cpu: float
    elapsed: float
    megabytes: float

    def cells(self) -> list[str]:
        return [f"{self.cpu:.1f}", f"{self.elapsed:.1f}", f"{self.megabytes:.0f}"]


HEADS = ["CPU, s", "Elapsed, s", "Peak memory of all processes, MB"]


def measure(run: Run) -> Iterator[str]:
    mail = streams.evenly(list(doubled(run)), max(SIZES))
    costs = []
    for size in SIZES:
        index = write_index(run.work / "growth.index", streams.evenly(mail, size))
        costs.append(watched("train", "--index", index, "--out", run.work / "growth.model"))
    small, large = costs
    factors = [
        large.cpu / small.cpu,
        large.elapsed / small.elapsed,
        large.megabytes / small.megabytes,
    ]
    rows = [[f"{size:,}", *cost.cells()] for size, cost in zip(SIZES, costs, strict=True)]
    rows.append(["Growth", *(f"{factor:.1f}x" for factor in factors)])
    yield table("Training, by the number of messages", ["Messages", *HEADS], rows)


def measure_retrain(run: Run) -> Iterator[str]:
    mail = run.stream(RETRAIN_STREAM).samples
    with tempfile.TemporaryDirectory() as folder:
        state = Path(folder)
        index = write_index(state / "index", mail)
        commands = {
            "train": ("train", "--index", index, "--out", state / "current.model"),
            "retrain, filling the cache": ("retrain", "--state-dir", state),
            "retrain, cached": ("retrain", "--state-dir", state),
        }
        rows = [[title, *watched(*command).cells()] for title, command in commands.items()]
    yield table(f"Retraining on {len(mail):,} messages", ["Command", *HEADS], rows)


def doubled(run: Run) -> Iterator[Sample]:
    folder = run.work / "mail" / "shifted"
    folder.mkdir(parents=True, exist_ok=True)
    originals = [
        each for name in streams.STREAMS for each in streams.tidied(name, run.work).samples
    ]
    yield from originals
    for number, sample in enumerate(originals):
        path = folder / f"{number:05}.eml"
        if not path.exists():
            shifted = disguises.respelled(sample.path.read_bytes(), SHIFT)
            path.write_bytes(NAMING.sub(rb"\1again.", shifted))
        yield Sample(path, sample.spam)


def watched(*arguments: str | Path) -> Cost:
    """Run a `baleen` command, with its output on standard error, and sample its memory."""
    progress(f"baleen {' '.join(map(str, arguments))}")
    cpu, started, peak = usage.finished_cpu(), time.monotonic(), 0.0
    with subprocess.Popen([PROGRAM, *arguments], stdout=2) as process:
        while process.poll() is None:
            peak = max(peak, usage.memory([process.pid])[0])
            time.sleep(SAMPLING_INTERVAL)
    if process.returncode:
        raise ServerError(f"baleen {arguments[0]} ended with status {process.returncode}")
    return Cost(usage.finished_cpu() - cpu, time.monotonic() - started, peak)

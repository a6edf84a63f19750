"""How training grows from 10,000 messages to 100,000, and what a routine retrain costs.

    python -m bench.peers.growth [SIZE...]

The streams hold about 52,000 messages. The rest are copies with every letter shifted, so they
are distinct and bring new words, as more real mail would.
"""

import argparse
import re
import string
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from baleen_trainer.folds import evenly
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


def measure(run: Run, sizes: Sequence[int] = SIZES) -> Iterator[str]:
    """Measure a site's first training, which also fills the cache and memory, at each size."""
    mail = list(with_shifted_copies(run, max(sizes)))
    costs = []
    for size in sizes:
        index = write_index(run.work / "growth.index", evenly(mail, size))
        with tempfile.TemporaryDirectory(dir=run.work) as state:
            costs.append(cost_of("train", "--index", index, "--state-dir", state))
    small, large = costs[0], costs[-1]
    factors = [
        large.cpu / small.cpu,
        large.elapsed / small.elapsed,
        large.megabytes / small.megabytes,
    ]
    rows = [[f"{size:,}", *cost.cells()] for size, cost in zip(sizes, costs, strict=True)]
    if len(sizes) > 1:
        rows.append(["Growth", *(f"{factor:.1f}x" for factor in factors)])
    yield table("Training, by the number of messages", ["Messages", *HEADS], rows)


def measure_retrain(run: Run) -> Iterator[str]:
    """Measure a training, and then a retraining with and without the cache."""
    mail = run.stream(RETRAIN_STREAM).samples
    with tempfile.TemporaryDirectory() as folder:
        state = Path(folder)
        index = write_index(state / "index", mail)
        commands = {
            "train": ("train", "--index", index, "--out", state / "current.model"),
            "retrain, filling the cache": ("retrain", "--state-dir", state),
            "retrain, cached": ("retrain", "--state-dir", state),
        }
        rows = [[title, *cost_of(*command).cells()] for title, command in commands.items()]
    yield table(f"Retraining on {len(mail):,} messages", ["Command", *HEADS], rows)


def with_shifted_copies(run: Run, needed: int) -> Iterator[Sample]:
    """Yield the streams' mail and, if more is `needed`, a copy of each with its letters shifted."""
    folder = run.work / "mail" / "shifted"
    folder.mkdir(parents=True, exist_ok=True)
    originals = [
        each for name in streams.STREAMS for each in streams.tidied(name, run.work).samples
    ]
    yield from originals
    for number, sample in enumerate(originals if needed > len(originals) else ()):
        path = folder / f"{number:05}.eml"
        if not path.exists():
            shifted = disguises.respelled(sample.path.read_bytes(), SHIFT)
            path.write_bytes(NAMING.sub(rb"\1again.", shifted))
        yield Sample(path, sample.spam)


def cost_of(*arguments: str | Path) -> Cost:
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


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure training's CPU and memory.")
    parser.add_argument("sizes", nargs="*", type=int, default=SIZES, metavar="SIZE")
    parser.add_argument("--work", type=Path, default=Path("/var/cache/baleen-bench"))
    args = parser.parse_args()
    print(*measure(Run(args.work.resolve(), streams.STREAMS, ()), args.sizes))


if __name__ == "__main__":
    main()

"""Baleen, through the commands that a user runs."""

import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from bench.filters import Filter
from bench.streams import Sample
from rigs import ServerError

PROGRAM = Path(sys.executable).with_name("baleen")


def write_index(path: Path, samples: Sequence[Sample]) -> Path:
    path.write_text("".join(f"{'spam' if each.spam else 'ham'} {each.path}\n" for each in samples))
    return path


def baleen(*arguments: str | Path) -> str:
    done = subprocess.run([PROGRAM, *arguments], capture_output=True, text=True)
    if done.returncode:
        raise ServerError(f"baleen {arguments[0]} failed: {done.stderr}")
    return done.stdout


class Baleen(Filter):
    """`options` go to `baleen train`. With a `model`, it is loaded or trained into that file."""

    cutoff = 5.0

    def __init__(self, *options: str, model: Path | None = None) -> None:
        self._options = options
        self._model = model

    @property
    def model(self) -> Path:
        return self._model or self.directory / "bench.model"

    def learn(self, samples: Sequence[Sample]) -> None:
        index = write_index(self.directory / "train", samples)
        baleen("train", "--index", index, "--out", self.model, *self._options)

    def score(self, paths: Sequence[Path]) -> list[float]:
        index = write_index(self.directory / "test", [Sample(path, False) for path in paths])
        lines = baleen("check", "--json", "--model", self.model, "--index", index).splitlines()
        if len(lines) != len(paths):
            raise ServerError(f"baleen check scored {len(lines)} of {len(paths)} messages")
        return [json.loads(line)["score"] for line in lines]

    def _start(self) -> None:
        """There is no server to start."""

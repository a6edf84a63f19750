"""bogofilter with its built-in settings, in bulk mode: one process reads a list of files."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from bench.filters import Filter
from bench.streams import Sample
from rigs import ServerError, packages

UNSURE = 0.52  # What it gives for words that it doesn't know.
ERROR = 3  # Lower exit statuses are verdicts.


class Bogofilter(Filter):
    cutoff = 0.99

    def learn(self, samples: Sequence[Sample]) -> None:
        for option, spam in (("-n", False), ("-s", True)):
            if paths := [sample.path for sample in samples if sample.spam == spam]:
                self._bulk(option, paths)

    def score(self, paths: Sequence[Path]) -> list[float]:
        if not (self.directory / "wordlist.db").exists():
            return [UNSURE] * len(paths)
        lines = (line.rsplit(maxsplit=1) for line in self._bulk("-TT", paths).splitlines())
        scores = dict(lines)
        return [float(scores[str(path)]) for path in paths]

    def _start(self) -> None:
        self._tree = packages.find("bogofilter")
        self._program = self._tree.program("bogofilter-bdb")

    def _bulk(self, mode: str, paths: Sequence[Path]) -> str:
        done = subprocess.run(
            [self._program, "-C", "-d", self.directory, mode, "-b"],
            input="".join(f"{path}\n" for path in paths),
            env=self._tree.environment(),
            capture_output=True,
            text=True,
            errors="replace",
        )
        if not 0 <= done.returncode < ERROR:
            raise ServerError(f"bogofilter failed: {done.stderr}")
        return done.stdout

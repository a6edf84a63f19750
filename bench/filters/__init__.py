"""The filters under comparison, behind one interface. Each starts out knowing nothing."""

from collections.abc import Sequence
from pathlib import Path

from bench import usage
from bench.streams import Sample
from rigs.server import Server


class Filter(Server):
    cutoff: float  # As the filter is shipped, this score and above is spam.

    def learn(self, samples: Sequence[Sample]) -> None:
        raise NotImplementedError

    def score(self, paths: Sequence[Path]) -> list[float]:
        raise NotImplementedError

    @property
    def pids(self) -> list[int]:
        return [process.pid for process in self.processes]

    def cpu(self) -> float:
        """A clock of the CPU seconds that the filter's servers and commands use."""
        return usage.running_cpu(self.pids) + usage.finished_cpu()

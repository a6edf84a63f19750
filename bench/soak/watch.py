"""Watching the daemon from outside: its counters, and the memory of the processes that last."""

import http.client
import threading
from statistics import median

import psutil
from prometheus_client.parser import text_string_to_metric_families

from bench.usage import MEGABYTE
from rigs.daemon import Daemon

LOOK_SECONDS = 0.5


class Watch:
    def __init__(self, daemon: Daemon) -> None:
        self.scrapes = self.failed_scrapes = 0
        self.steps_back: list[str] = []
        self._daemon = daemon
        self._counters: dict[str, float] = {}
        lasting = {"supervisor": daemon.process.pid, "worker": daemon.children()["worker 1"]}
        self._processes = {name: psutil.Process(pid) for name, pid in lasting.items()}
        self.memory: dict[str, list[float]] = {name: [] for name in lasting}

    def run(self, stop: threading.Event) -> None:
        while not stop.wait(LOOK_SECONDS):
            self._look()

    def _look(self) -> None:
        for name, process in self._processes.items():
            # The model's pages come and go with each reload, so a leak would hide among them.
            pages = process.memory_info()
            self.memory[name].append((pages.rss - pages.shared) / MEGABYTE)
        try:
            self._compare(self._daemon.metrics_text())
        except (OSError, http.client.HTTPException):  # Its server was killed in mid-answer.
            self.failed_scrapes += 1

    def memory_by_fifth(self, name: str) -> list[float]:
        """The median megabytes of a process's own memory in each fifth of the run."""
        series = self.memory[name]
        edges = [len(series) * fifth // 5 for fifth in range(5)]
        return [median(series[edge : edge + len(series) // 5 + 1]) for edge in edges]

    def _compare(self, text: str) -> None:
        self.scrapes += 1
        for family in text_string_to_metric_families(text):
            for sample in family.samples if family.type in ("counter", "histogram") else ():
                key = f"{sample.name}{sample.labels}"
                if sample.value < self._counters.get(key, 0):
                    self.steps_back.append(f"{key}: {self._counters[key]} to {sample.value}")
                self._counters[key] = sample.value

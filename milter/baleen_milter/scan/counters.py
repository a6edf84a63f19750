"""The daemon's counters, in memory that all its processes share.

Each process has counters of its own, and a replacement takes over those of the process that
died. The totals therefore never step back, and counting needs no system call.
"""

import mmap
import struct
import threading
from bisect import bisect_left
from typing import get_args

from baleen_core.message.route import is_public
from baleen_core.sender.facts import UNKNOWN, Facts
from baleen_core.sender.listing import Listing
from baleen_core.settings.dns_lists import MAX_LISTS
from baleen_milter.scan.policy import ACTIONS, REASONS, SKIP_REASONS
from baleen_milter.scan.rule_hits import RuleHits

OTHER = "other"
OUTCOMES = [
    ("ham", "accept"),
    ("ham", "observe"),
    *(("spam", action) for action in ACTIONS if action != "accept"),
]
ERROR_STAGES = (
    "scan",
    "kind",
    "dns",
    "protocol",
    "ledger",
    "memory",
    "outbound",
    "log",
    "model",
    "settings",
    "state",
    "process",
)
LIMITS = (
    *"size headers parts nesting text tags removals links lookups attachments rules".split(),
    OTHER,
)
KINDS = ("spam", "phishing", OTHER)
RESULTS = {
    "spf": ("pass", "fail", "softfail", "neutral", "none", "permerror", UNKNOWN),
    "dkim": ("pass", "fail", "policy", "permerror", UNKNOWN),
    "dmarc": ("pass", "fail", "none", "permerror", UNKNOWN),
}
RESOLVER = MAX_LISTS  # Its place among the states. Each list's is its place in `dns.lists`.

# The upper bounds of each histogram's buckets. One more bucket takes what lies above them.
BOUNDS = {
    "seconds": (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0),
    "score": (-20.0, -10.0, -5.0, -2.5, 0.0, 2.5, 4.0, 5.0, 6.0, 7.5, 10.0, 15.0, 20.0, 30.0),
}

Key = tuple[str | int, ...]
KEYS: list[Key] = [
    *(("messages", *outcome) for outcome in OUTCOMES),
    *(("clients", network) for network in ("outside", "inside")),
    *(("skipped", reason) for reason in SKIP_REASONS),
    *(("stopped", fate) for fate in ("hold", "defer")),
    *(("errors", stage) for stage in ERROR_STAGES),
    *(("limits", limit) for limit in LIMITS),
    *(("kinds", kind) for kind in KINDS),
    *(("reasons", reason) for reason in REASONS),
    *(("checks", method, result) for method in RESULTS for result in RESULTS[method]),
    *(("lookups", result) for result in ("answered", "cached", "failed")),
    *(("listings", listing) for listing in get_args(Listing)),
    ("forgeries",),
    *((name, bucket) for name, bounds in BOUNDS.items() for bucket in range(len(bounds) + 1)),
    ("seconds", "sum"),
]
_CELLS = {key: cell for cell, key in enumerate(KEYS)}


class Counters:
    """One process's counters. Any of its threads may count."""

    def __init__(
        self, cells: "memoryview[float]", states: "memoryview[float]", rules: RuleHits
    ) -> None:
        self._rules = rules
        self._cells = cells
        self._states = states
        self._lock = threading.Lock()

    def count(self, family: str, *labels: str, amount: int = 1) -> None:
        key = (family, *labels)
        cell = _CELLS[key if key in _CELLS else (family, OTHER)]
        with self._lock:
            self._cells[cell] += amount

    def count_rule(self, name: str) -> None:
        with self._lock:
            self._rules.count(name)

    def count_client(self, facts: Facts) -> None:
        """Count a message by whether its client is one that SPF and the DNS lists can judge."""
        outside = is_public(facts.client) and not facts.internal
        self.count("clients", "outside" if outside else "inside")

    def set_up(self, place: int, up: bool | None) -> None:
        """Tell all processes how the resolver or a list last did, or None if it is untested."""
        self._states[place] = 0.0 if up is None else 1.0 + up

    def count_verdict(self, verdict: str, action: str, score: float, seconds: float) -> None:
        with self._lock:
            self._cells[_CELLS["messages", verdict, action]] += 1
            self._cells[_CELLS["score", bisect_left(BOUNDS["score"], score)]] += 1
            self._cells[_CELLS["seconds", bisect_left(BOUNDS["seconds"], seconds)]] += 1
            self._cells[_CELLS["seconds", "sum"]] += seconds


class SharedCounters:
    """The counters of all processes. Make it, and take each one's share, before forking."""

    def __init__(self, processes: int) -> None:
        memory = mmap.mmap(-1, processes * len(KEYS) * struct.calcsize("d"))
        self._cells = memoryview(memory).cast("d")
        self._states = memoryview(mmap.mmap(-1, (RESOLVER + 1) * struct.calcsize("d"))).cast("d")
        self._rules = [RuleHits() for _ in range(processes)]

    def of_process(self, number: int) -> Counters:
        cells = self._cells[number * len(KEYS) : (number + 1) * len(KEYS)]
        return Counters(cells, self._states, self._rules[number])

    def rule_hits(self, name: str) -> int:
        return sum(hits.of(name) for hits in self._rules)

    def is_up(self, place: int) -> float | None:
        """Whether the resolver or a list works: 1 or 0, or None if it is untested."""
        return self._states[place] - 1 if self._states[place] else None

    def totals(self) -> dict[Key, float]:
        return {key: sum(self._cells[cell :: len(KEYS)]) for key, cell in _CELLS.items()}

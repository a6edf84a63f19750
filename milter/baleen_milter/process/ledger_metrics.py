"""The false-positive and miss rates of all three sources, and the ledger's health, as metrics.

A scrape asks the service for a new snapshot, and reads the last one if that takes long. Counters
are this host's own, so they add up over a fleet. Rates and window counts are the whole ledger's.
"""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from baleen_core.days import DAY_SECONDS
from baleen_core.model.manifest import Holdout
from baleen_core.model.rates import Rate
from baleen_core.outbound import suspects
from baleen_core.store.ledger import flushing
from baleen_core.store.ledger.counts import NO_RATE, Estimate, Window
from baleen_core.store.ledger.snapshot import Snapshot

STALE_SECONDS = 180
COUNT_WAIT_SECONDS = 0.7  # within the shortest timeout that a scrape is likely to have
_VERDICTS = ("ham", "spam", "unmatched")
_LABELS = ("ham", "spam")
_KINDS = (
    *("passed", "flagged", "rejected", "quarantined"),
    *("reported", "rescued", "missed", "reviewed", "unreviewed"),
)


class LedgerCollector(Collector):
    """`holdout` returns the held-out counts of the model in use, if they are the site's own."""

    def __init__(self, state_dir: Path, holdout: Callable[[], Holdout | None]) -> None:
        self._state_dir = state_dir
        self._holdout = holdout
        self._errors = 0
        self._dropped = 0
        self._asking = threading.Lock()

    def collect(self) -> Iterator[Metric]:
        snapshot = self._fresh_snapshot()
        # Figures outlast a short outage. After a long one they would mislead.
        window = snapshot.window if _is_recent(snapshot.reached) else None
        yield from _site_rates(window or Window(days=0), self._holdout())
        if window:
            yield from _model_rates(window, snapshot.ledger)
            yield from _window_counts(window, snapshot.ledger)
        yield _feedback(snapshot)
        yield _suspects(self._state_dir)
        yield from self._health(snapshot)

    def _fresh_snapshot(self) -> Snapshot:
        is_usable = _is_recent(Snapshot.read(self._state_dir).written)
        patience = COUNT_WAIT_SECONDS if is_usable else flushing.WAIT_SECONDS
        # One request at a time, or a flood of scrapes would pile up behind a silent database.
        if self._asking.acquire(timeout=patience):
            flushing.flush(self._state_dir, flushing.COUNT, patience)
            self._asking.release()
        return Snapshot.read(self._state_dir)

    def _health(self, snapshot: Snapshot) -> Iterator[Metric]:
        self._errors = max(self._errors, snapshot.errors)
        self._dropped = max(self._dropped, snapshot.dropped)
        up = snapshot.up and _is_recent(snapshot.written)
        yield GaugeMetricFamily("baleen_ledger_up", "Whether the ledger is being written.", up)
        yield GaugeMetricFamily(
            "baleen_ledger_backlog_bytes", "Verdicts waiting on disk.", snapshot.backlog_bytes
        )
        yield CounterMetricFamily("baleen_ledger_errors", "Failed ledger work.", self._errors)
        yield CounterMetricFamily(
            "baleen_ledger_dropped", "Verdicts given up on during an outage.", self._dropped
        )


def _is_recent(moment: float) -> bool:
    return abs(time.time() - moment) < STALE_SECONDS  # The clock may have been set back.


def _site_rates(window: Window, holdout: Holdout | None) -> Iterator[Metric]:
    wrong = Rate(holdout.false_positives, holdout.ham) if holdout else NO_RATE
    missed = Rate(holdout.spam - holdout.caught, holdout.spam) if holdout else NO_RATE
    false_positives: dict[tuple[str, ...], Estimate] = {
        ("holdout",): Estimate.of(wrong),
        ("reported",): Estimate.of(window.reported_false_positives(window.total)),
        ("audited",): window.total.audited_false_positives(),
    }
    misses: dict[tuple[str, ...], Estimate] = {
        ("holdout",): Estimate.of(missed),
        ("reported",): Estimate.of(window.reported_misses(window.total)),
    }
    yield from _bounded(
        "baleen_false_positive_ratio", "Share of ham that was flagged", ["source"], false_positives
    )
    yield from _bounded("baleen_miss_ratio", "Share of spam that passed", ["source"], misses)


def _model_rates(window: Window, ledger: str) -> Iterator[Metric]:
    rates: dict[tuple[str, ...], Estimate] = {}
    for model, counts in window.models.items():
        rates[ledger, model, "reported"] = Estimate.of(window.reported_false_positives(counts))
        rates[ledger, model, "audited"] = counts.audited_false_positives()
    yield from _bounded(
        "baleen_model_false_positive_ratio",
        "Share of the ham scanned by one model that it flagged",
        ["ledger", "model", "source"],
        rates,
    )


def _bounded(
    name: str, meaning: str, labels: Sequence[str], rates: dict[tuple[str, ...], Estimate]
) -> Iterator[Metric]:
    """Yield the series of a rate and its two bounds. A rate without data has no series."""
    families = (
        GaugeMetricFamily(name, f"{meaning}.", labels=labels),
        GaugeMetricFamily(f"{name}_lower", f"{meaning}: lower 95% bound.", labels=labels),
        GaugeMetricFamily(f"{name}_upper", f"{meaning}: upper 95% bound.", labels=labels),
    )
    for values, estimate in rates.items():
        if estimate.value >= 0:  # NaN is not.
            for family, figure in zip(families, estimate, strict=True):
                family.add_metric(values, figure)
    yield from families


def _window_counts(window: Window, ledger: str) -> Iterator[Metric]:
    messages = GaugeMetricFamily(
        "baleen_window_messages", "Messages in the window, by fate.", labels=["ledger", "kind"]
    )
    for kind in _KINDS:
        messages.add_metric([ledger, kind], getattr(window.total, kind))
    messages.add_metric([ledger, "unmatched"], window.unmatched)
    yield messages
    about, labels = "Verdicts in the window that memory changed", ["ledger", "to"]
    changed = GaugeMetricFamily("baleen_window_memory_changes", f"{about}.", labels=labels)
    wrong = GaugeMetricFamily(
        "baleen_window_memory_mistakes", f"{about}, and users reported as wrong.", labels=labels
    )
    counts = window.changed
    for to, made, undone in (
        ("ham", counts.passed, counts.missed),
        ("spam", counts.flagged, counts.rescued),
    ):
        changed.add_metric([ledger, to], made)
        wrong.add_metric([ledger, to], undone)
    yield from (changed, wrong)
    yield GaugeMetricFamily(
        "baleen_window_seconds", "Length of the window.", window.days * DAY_SECONDS
    )


def _suspects(state_dir: Path) -> Metric:
    about = "Logins whose outbound mail now looks like a hijacked account's."
    return GaugeMetricFamily("baleen_outbound_suspects", about, len(suspects.read(state_dir)))


def _feedback(snapshot: Snapshot) -> Metric:
    family = CounterMetricFamily(
        "baleen_feedback",
        "Labels given or changed on this host, by the verdict that they refer to.",
        labels=["verdict", "label"],
    )
    if snapshot.ledger:
        for verdict in _VERDICTS:
            for label in _LABELS:
                family.add_metric(
                    [verdict, label], snapshot.feedback.get(verdict, {}).get(label, 0)
                )
    return family

"""The child that serves /metrics for the whole daemon, from the shared counters and the ledger."""

import itertools
import logging
import socket
import sys
import threading
from collections.abc import Iterator, Sequence
from http.server import ThreadingHTTPServer

from prometheus_client import CollectorRegistry, MetricsHandler
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from baleen_core.model.manifest import Holdout
from baleen_core.settings import dns_lists
from baleen_core.settings.dns import Dns
from baleen_milter.process.children import Link
from baleen_milter.process.configuration import Configuration
from baleen_milter.process.ledger_metrics import LedgerCollector
from baleen_milter.scan.counters import BOUNDS, RESOLVER, Key, SharedCounters

logger = logging.getLogger(__name__)

REQUEST_SECONDS = 10

# By the counters' name for each: the series, its labels and its help.
COUNTERS = {
    "messages": ("baleen_messages", ("verdict", "action"), "Messages that got a verdict."),
    "clients": ("baleen_clients", ("network",), "Scanned messages, by the client judged."),
    "skipped": ("baleen_skipped", ("reason",), "Messages accepted without a scan."),
    "stopped": ("baleen_outbound_stopped", ("action",), "Suspects' mail, held or deferred."),
    "errors": ("baleen_errors", ("stage",), "Failures. None of them holds up a message."),
    "limits": ("baleen_limits", ("limit",), "Messages past a limit, judged on what was read."),
    "kinds": ("baleen_spam_kinds", ("kind",), "Spam, by the kind that the second model named."),
    "reasons": ("baleen_overruled", ("reason",), "Verdicts that a list, a rule or memory gave."),
    "checks": ("baleen_authentication", ("method", "result"), "SPF, DKIM and DMARC results."),
    "forgeries": ("baleen_forged_results", (), "Authentication-Results in our name, removed."),
    "lookups": ("baleen_dns_lookups", ("result",), "Questions for DNS, by how they ended."),
    "listings": ("baleen_dns_listings", ("kind",), "Messages on which a DNS list had something."),
}
HISTOGRAMS = {
    "seconds": ("baleen_scan_duration_seconds", "Time from a complete message to its verdict."),
    "score": ("baleen_score", "The scores that the model gave."),
}


class DaemonCollector(Collector):
    """The series that the daemon itself knows. Set `configuration` at each reload."""

    def __init__(self, counts: SharedCounters, configuration: Configuration) -> None:
        self.configuration = configuration
        self._counts = counts

    def holdout(self) -> Holdout | None:
        """The held-out counts under the settings, if they describe this site's mail."""
        loaded = self.configuration
        return loaded.model.manifest.site_holdout(loaded.status.settings.spam_score)

    def collect(self) -> Iterator[Metric]:
        totals = self._counts.totals()
        for family, (name, labels, about) in COUNTERS.items():
            yield _counter(totals, family, CounterMetricFamily(name, about, labels=labels))
        for family, (name, about) in HISTOGRAMS.items():
            buckets = _buckets(totals, family)
            # OpenMetrics allows no sum where a bound is negative, so the counters have none.
            total = totals.get((family, "sum"))
            yield HistogramMetricFamily(name, about, buckets=buckets, sum_value=total)
        hits = CounterMetricFamily("baleen_rule_hits", "Messages that matched.", labels=["rule"])
        for rule in self.configuration.status.settings.rules:
            hits.add_metric([rule.name], self._counts.rule_hits(rule.name))
        yield hits
        yield from _gauges(self.configuration)
        yield from _dns_health(self.configuration.status.settings.dns, self._counts)


def _counter(totals: dict[Key, float], family: str, series: CounterMetricFamily) -> Metric:
    for (name, *labels), value in totals.items():
        if name == family:
            series.add_metric([str(label) for label in labels], value)
    return series


def _buckets(totals: dict[Key, float], family: str) -> Sequence[tuple[str, float]]:
    bounds = [*map(str, BOUNDS[family]), "+Inf"]
    counts = itertools.accumulate(totals[family, bucket] for bucket in range(len(bounds)))
    return list(zip(bounds, counts, strict=True))


def _gauges(configuration: Configuration) -> Iterator[Metric]:
    manifest, status = configuration.model.manifest, configuration.status
    labels = {"id": manifest.id, "recipe": manifest.recipe, "origin": manifest.origin}
    info = GaugeMetricFamily("baleen_model_info", "The model in use.", labels=list(labels))
    info.add_metric(list(labels.values()), 1)
    yield info
    for name, about, value in (
        ("false_positive_budget", "The share of ham that the model may flag.", manifest.max_fp),
        ("model_young", "1 while shipped mail fills a gap in the site's own.", manifest.young),
        ("model_timestamp_seconds", "When the model's file was written.", status.model_time),
        ("model_load_failed", "1 while the newest model is refused.", status.model_refused),
        (
            "settings_load_failed",
            "1 while the newest settings are refused.",
            status.settings_refused,
        ),
    ):
        yield GaugeMetricFamily(f"baleen_{name}", about, value=float(value))


def _dns_health(dns: Dns, counts: SharedCounters) -> Iterator[Metric]:
    resolver = GaugeMetricFamily("baleen_dns_resolver_up", "1 while it answers, and truthfully.")
    lists = GaugeMetricFamily(
        "baleen_dns_list_up",
        "1 while it passes its test points and doesn't refuse.",
        labels=["list"],
    )
    if dns.enabled:
        if (up := counts.is_up(RESOLVER)) is not None:
            resolver.add_metric([], up)
        for place, entry in enumerate(dns.lists):
            if (up := counts.is_up(place)) is not None:
                lists.add_metric([dns_lists.parse(entry).label], up)
    yield from (resolver, lists)


class _Server(ThreadingHTTPServer):
    def handle_error(self, request: object, client_address: object) -> None:
        """Keep quiet about clients that hang up, but not about our own faults."""
        error = sys.exception()
        if not isinstance(error, ConnectionError):
            logger.error("a request for metrics failed", exc_info=error)


def run(listener: socket.socket, counts: SharedCounters, link: Link) -> None:
    collector = None
    for files in link.configurations():
        configuration = Configuration.from_files(files)
        if collector is None:
            collector = DaemonCollector(counts, configuration)
            _serve(listener, collector)
        collector.configuration = configuration


def _serve(listener: socket.socket, collector: DaemonCollector) -> None:
    registry = CollectorRegistry()
    registry.register(collector)
    state_dir = collector.configuration.status.settings.state_dir
    registry.register(LedgerCollector(state_dir, collector.holdout))
    handler = type("Handler", (MetricsHandler,), {"registry": registry, "timeout": REQUEST_SECONDS})
    server = _Server(listener.getsockname(), handler, bind_and_activate=False)
    server.socket.close()
    server.socket = listener
    threading.Thread(target=server.serve_forever, args=(None,), daemon=True).start()  # No polling.

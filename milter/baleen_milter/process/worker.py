"""A child that serves milter connections.

libmilter runs in threads of its own. The main thread takes each new configuration from the
supervisor and, when told to finish, stops accepting and waits for the messages in flight.
"""

import logging
import socket
import time
from dataclasses import dataclass

from baleen_core.memory.reader import NoteQueue
from baleen_core.settings.dns import Dns
from baleen_core.store.ledger.queue import VerdictQueue
from baleen_milter.process.children import Link
from baleen_milter.process.configuration import Configuration
from baleen_milter.protocol import libmilter, threads
from baleen_milter.protocol.session import Session
from baleen_milter.scan.counters import Counters
from baleen_milter.scan.lookups.verifier import Verifier
from baleen_milter.scan.scanner import Scanner

logger = logging.getLogger(__name__)

# A connection may look idle while its MAIL is unread, or its last answer is unwritten.
QUIET_SECONDS = 0.5
DRAIN_POLL_SECONDS = 0.02


@dataclass(frozen=True)
class Shared:
    """What the supervisor makes once, for every worker to inherit."""

    descriptor: int  # From `libmilter.reserve_descriptor`.
    ledger: VerdictQueue
    notes: NoteQueue


class Worker:
    """Serves mail in one child. The supervisor makes it, and the child calls `run`."""

    _scanner: Scanner

    def __init__(self, listener: socket.socket, shared: Shared, counters: Counters) -> None:
        self._listener = listener
        self._shared = shared
        self._counters = counters
        self._verifier: Verifier | None = None

    def run(self, link: Link) -> None:
        shared = self._shared
        engine = libmilter.Engine(
            lambda: Session(self._counters, lambda: self._scanner), link.hang_up
        )
        threads.prepare()
        for files in link.configurations(tend=self._tend):
            self._take(Configuration.from_files(files))
            if not engine.started:
                engine.start(self._listener, shared.descriptor)
        if engine.started:
            libmilter.stop_accepting(shared.descriptor)
            _drain(engine, self._scanner.settings.drain_seconds)

    def _tend(self) -> float | None:
        return self._verifier.tend() if self._verifier else None

    def _take(self, configuration: Configuration) -> None:
        scanner = Scanner(
            configuration.status.settings,
            configuration.model,
            configuration.kind_model,
            self._counters,
            self._shared.ledger,
            self._verifier_for(configuration.status.settings.dns),
            self._shared.notes,
        )
        with threads.SCANNER_LOCK:
            self._scanner = scanner

    def _verifier_for(self, dns: Dns) -> Verifier | None:
        """The same one across reloads, so that a new model doesn't empty the cache."""
        if self._verifier is None or self._verifier.settings != dns:
            self._verifier = Verifier(dns, self._counters) if dns.enabled else None
        return self._verifier


def _drain(engine: libmilter.Engine, patience: float) -> None:
    """Wait until every connection has closed or been quiet for a while, or patience runs out."""
    started = last_busy = time.monotonic()
    busy = 0
    while time.monotonic() - started < patience:
        time.sleep(DRAIN_POLL_SECONDS)
        sessions = list(engine.sessions)
        if busy := sum(session.in_flight for session in sessions):
            last_busy = time.monotonic()
        elif not sessions or time.monotonic() - last_busy > QUIET_SECONDS:
            return
    if busy:
        logger.warning("stopping with %d messages unfinished after %g s", busy, patience)

"""The work of the ledger's process that may wait on the database.

Some chores are done in every round, some for a scrape of the metrics, and the rest on slow timers.
A chore that fails is logged, counted and tried again, and holds up neither the mail nor the others.
"""

import contextlib
import logging
import math
import socket
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import msgspec

from baleen_core.errors import BaleenError
from baleen_core.memory.notes import Note
from baleen_core.memory.writer import Memory
from baleen_core.outbound.watch import Watch
from baleen_core.settings import Settings
from baleen_core.store import marks
from baleen_core.store.directory import prepare, sandbox_advice
from baleen_core.store.fleet import Fleet
from baleen_core.store.ledger import flushing, reports, verdicts, window
from baleen_core.store.ledger.backlog import Backlog
from baleen_core.store.ledger.database import Database, LedgerError
from baleen_core.store.ledger.snapshot import Snapshot
from baleen_core.terminal import printable

# A chore returns the seconds until it is due again, or this if it has no timer.
WHEN_ASKED = math.inf
RETRY_SECONDS = 2
EARLY_REPORT_SECONDS = 0.5  # between looks for a verdict that another host has yet to write
SYNC_SECONDS = 5
PRUNE_SECONDS = 3600
SELDOM_SECONDS = 6 * 3600
HEARTBEAT_SECONDS = 30
REQUEST_SECONDS = 0.5  # for a client to say what it wants
# After an outage, other hosts get this long to bring their verdicts before reports go unmatched.
CATCH_UP_SECONDS = 60
# No scrape can wait for a count that takes longer. It is then done ahead, this share of the time.
SLOW_COUNT_SECONDS = 0.5
SLOW_COUNT_DUTY = 0.02

log = logging.getLogger(__name__)


@dataclass
class _Chore:
    """A piece of work, when it is next due, and why it failed last time, if it did."""

    do: Callable[[], float]
    due: float = 0.0
    failure: str = ""


class Chores:
    """The chores with their timers.

    `watch_events` sets up what wakes the process, and is called once the state directory exists.
    """

    def __init__(
        self,
        settings: Settings,
        backlog: Backlog,
        notes: deque[Note],
        watch_events: Callable[[], None],
    ) -> None:
        self._database = database = Database(settings.state_dir, settings.ledger)
        self._memory, self._memory_settings = Memory(database), settings.memory
        self._watch = Watch(database, self._memory, settings)
        self._fleet = Fleet(database)
        self._backlog, self._notes, self._watch_events = backlog, notes, watch_events
        self._snapshot = Snapshot.read(database.state_dir)
        self._dropped_before = self._snapshot.dropped
        self._published = Snapshot()
        self._failed_at = -math.inf
        self._followed: object = None
        self._counted: object = None
        # Notes go before reports, since a report is about mail that came earlier.
        self._writing = [_Chore(self._write_verdicts), _Chore(self._write_notes)]
        self._first = [
            _Chore(self._prepare),
            _Chore(self._prune_memory),
            _Chore(self._save_mark_key),
            *self._writing,
            _Chore(self._take_reports),
        ]
        self._later = [
            _Chore(self._follow_fleet),
            _Chore(self._prune_logins),
            _Chore(self._sync_model),
            _Chore(self._prune),
        ]
        self._counting, self._publishing = _Chore(self._count), _Chore(self._publish)
        self._chores = [*self._first, *self._later, self._counting, self._publishing]

    @property
    def due(self) -> float:
        """When the next chore's timer runs out."""
        return min(chore.due for chore in self._chores)

    def work(self, clients: Sequence[socket.socket]) -> None:
        """Do a round, and hang up on each client as soon as what it asks for is done."""
        requests = {client: _request_of(client) for client in clients}
        scrapes = [client for client in clients if requests[client] == flushing.COUNT]
        self._do(self._first, asked=True)
        for command in requests.keys() - scrapes:
            command.close()
        self._do(self._later, asked=True)
        self._do([self._counting, self._publishing], asked=bool(scrapes))
        for scrape in scrapes:
            scrape.close()

    def finish(self) -> None:
        """Write what waits and a last snapshot, and close the database."""
        for chore in (*self._writing, self._counting, self._publishing):
            self._attempt(chore)
        self._database.close()

    def _do(self, chores: Iterable[_Chore], *, asked: bool) -> None:
        """Do the chores whose timers have run out and, if `asked`, those that have none."""
        for chore in chores:
            if time.monotonic() >= chore.due or (asked and chore.due == WHEN_ASKED):
                self._attempt(chore)

    def _attempt(self, chore: _Chore) -> None:
        """Do a chore and set its timer. Each cause of failure is logged once."""
        try:
            pause = chore.do()
        except (BaleenError, OSError) as error:
            pause = RETRY_SECONDS
            self._snapshot.errors += 1
            if isinstance(error, LedgerError):
                self._failed_at = time.monotonic()
            # Without the file's name, which may be a new temporary one at each attempt.
            cause = getattr(error, "strerror", None) or str(error)
            if all(other.failure != cause for other in self._chores):
                advice = sandbox_advice(error, self._database.state_dir)
                log.error("%s; mail is not affected", printable(f"{error}{advice}"))
            chore.failure = cause
        else:
            failed, chore.failure = chore.failure, ""
            if failed and not any(other.failure for other in self._chores):
                log.info("the ledger works again")
        chore.due = time.monotonic() + pause

    def _prepare(self) -> float:
        prepare(self._database.state_dir)
        self._watch_events()
        return WHEN_ASKED

    def _write_verdicts(self) -> float:
        for batch in self._backlog.batches():
            verdicts.write(self._database, batch)
        return WHEN_ASKED

    def _write_notes(self) -> float:
        if waiting := list(self._notes.copy()):
            self._watch.note(waiting)
            for _ in waiting:
                self._notes.popleft()
        return WHEN_ASKED

    def _take_reports(self) -> float:
        recovering = time.monotonic() - self._failed_at < CATCH_UP_SECONDS
        intake = reports.take_in(
            self._database, self._memory.note_reports, patient=recovering and self._database.shared
        )
        if not intake.left:
            return WHEN_ASKED
        return 0 if intake.taken else EARLY_REPORT_SECONDS

    def _follow_fleet(self) -> float:
        """Copy memory's changes and the list of suspects, if any host has changed them."""
        if self._database.shared and (turn := self._memory.last_turn()) != self._followed:
            self._memory.follow()
            self._watch.publish()
            self._followed = turn
        return WHEN_ASKED

    def _sync_model(self) -> float:
        self._fleet.sync()
        return SYNC_SECONDS if self._database.shared else SELDOM_SECONDS

    def _prune_memory(self) -> float:
        self._memory.configure(self._memory_settings)
        self._memory.prune()
        return SELDOM_SECONDS

    def _prune_logins(self) -> float:
        self._watch.prune()
        return SELDOM_SECONDS

    def _save_mark_key(self) -> float:
        with self._database.reading():
            marks.save_key(self._database.state_dir, self._database.key)
        return SELDOM_SECONDS

    def _prune(self) -> float:
        more = verdicts.prune(self._database)
        reports.prune(self._database)
        if more:
            return 0
        self._counting.due = 0  # Even unasked, to match late reports and to notice a slow count.
        return PRUNE_SECONDS

    def _count(self) -> float:
        """Count the rates for the snapshot, unless the ledger is as it was at the last count."""
        started = time.monotonic()
        state = self._database.revision(), window.first_hour(self._database)
        if state == self._counted:
            return WHEN_ASKED
        reports.match_late(self._database)
        self._snapshot.window = window.count_window(self._database)
        self._snapshot.feedback = window.count_feedback(self._database)
        self._snapshot.ledger = self._database.id
        self._counted, self._publishing.due = state, 0
        took = time.monotonic() - started
        return took / SLOW_COUNT_DUTY if took > SLOW_COUNT_SECONDS else WHEN_ASKED

    def _publish(self) -> float:
        """Write the snapshot that the metrics read, if it has changed or is getting old."""
        snapshot, now = self._snapshot, time.time()
        snapshot.up = not any(
            chore.failure for chore in self._chores if chore is not self._publishing
        )
        snapshot.dropped = self._dropped_before + self._backlog.dropped
        snapshot.backlog_bytes = self._backlog.disk_bytes
        if snapshot != self._published or abs(now - snapshot.written) >= HEARTBEAT_SECONDS:
            snapshot.written = now
            snapshot.reached = snapshot.reached if self._counting.failure else now
            snapshot.write(self._database.state_dir)
            self._published = msgspec.structs.replace(snapshot)
        # A failing database may keep this thread from answering a scrape in time.
        return WHEN_ASKED if snapshot.up else RETRY_SECONDS


def _request_of(client: socket.socket) -> bytes:
    with contextlib.suppress(OSError):
        client.settimeout(REQUEST_SECONDS)
        return client.recv(1)
    return b""

"""The child that writes the ledger and memory, so that no worker ever waits for a database.

It works in rounds, and sleeps between them. A round begins when a batch of verdicts has gathered, a
user sends mail, a report arrives, or a command or a scrape asks for one, and otherwise on a slow
timer. One thread begins the rounds, and another does their chores. While that one waits on the
database, the first keeps the workers' queues from filling.
"""

import contextlib
import gc
import logging
import math
import socket
import threading
import time
from collections import deque
from queue import Empty, SimpleQueue

from baleen_core.memory.notes import Note
from baleen_core.memory.reader import NoteQueue
from baleen_core.settings import Settings
from baleen_core.store.ledger.backlog import Backlog
from baleen_core.store.ledger.database import LedgerError
from baleen_core.store.ledger.queue import VerdictQueue
from baleen_milter.process.children import Link
from baleen_milter.process.configuration import Configuration
from baleen_milter.process.ledger_chores import Chores
from baleen_milter.process.ledger_events import Events

# The time from one round to the next, unless a client asks for one.
QUIET_SECONDS = 30.0
BUSY_SECONDS = 3.0  # once a batch has gathered
FLEET_SECONDS = 1.5  # Other hosts can't ask for a round, and they change memory too.
URGENT_SECONDS = 0.5  # after a report, or a user's own mail
MAX_WAITING_NOTES = 20_000  # while the database is away; the oldest go
STOP_SECONDS = 3

log = logging.getLogger(__name__)


class Service:
    """Keeps the ledger and memory, in threads of its own, until it is closed."""

    def __init__(self, verdicts: VerdictQueue, notes: NoteQueue, settings: Settings) -> None:
        self.settings = settings
        self._notes = notes
        self._backlog = Backlog(settings.state_dir, verdicts, settings.ledger.subjects)
        self._waiting_notes = deque[Note](maxlen=MAX_WAITING_NOTES)
        self._events = Events(settings.state_dir, verdicts.alarm, notes.alarm)
        with contextlib.suppress(OSError):  # The chores try again, and say what is wrong.
            self._events.watch()
        self._rounds = SimpleQueue[list[socket.socket] | None]()  # each one's clients, then None
        self._stopping = False
        self._waker = threading.Thread(target=self._begin_rounds, name="rounds", daemon=True)
        self._keeper = threading.Thread(target=self._do_rounds, name="ledger", daemon=True)
        self._waker.start()
        self._keeper.start()

    def is_alive(self) -> bool:
        return self._waker.is_alive() and self._keeper.is_alive()

    def close(self) -> None:
        """Write all that waits. Verdicts that the database doesn't take in time go to disk."""
        self._stopping = True
        self._events.interrupt()
        self._waker.join()
        self._waiting_notes.extend(self._notes.take())
        self._rounds.put(None)
        self._keeper.join(STOP_SECONDS)
        if not self._backlog.save():
            log.error("the last verdicts are lost: cannot write to %s", self.settings.state_dir)
        self._events.close()

    def _begin_rounds(self) -> None:
        usual = FLEET_SECONDS if self.settings.ledger.url else QUIET_SECONDS
        began, interval = -math.inf, usual
        while not self._stopping:
            woken = self._events.wait(began + interval - time.monotonic())
            if woken.urgently:
                interval = URGENT_SECONDS
            elif woken.by_batch:
                interval = min(interval, BUSY_SECONDS)
            if woken.clients or time.monotonic() >= began + interval:
                self._waiting_notes.extend(self._notes.take())
                self._backlog.begin_round()
                self._rounds.put(woken.clients)
                began, interval = time.monotonic(), usual

    def _do_rounds(self) -> None:
        try:
            chores = Chores(self.settings, self._backlog, self._waiting_notes, self._events.watch)
        except LedgerError as error:
            log.error("%s", error)
            for unserved in iter(self._rounds.get, None):
                for client in unserved:
                    client.close()
            return
        while (clients := self._next_round(chores.due)) is not None:
            chores.work(clients)
        chores.finish()

    def _next_round(self, due: float) -> list[socket.socket] | None:
        """Wait for a round, until `due` at most. Those that have piled up count as one."""
        try:
            clients = self._rounds.get(timeout=max(due - time.monotonic(), 0))
        except Empty:
            return []
        while clients is not None and not self._rounds.empty():
            more = self._rounds.get()
            clients = None if more is None else clients + more
        return clients


def _settings_used(settings: Settings) -> tuple[object, ...]:
    return settings.ledger, settings.memory, settings.outbound, settings.suspects_fate


def run(queue: VerdictQueue, notes: NoteQueue, link: Link) -> None:
    """Run the service as a child of the supervisor, and restart it when its settings change."""
    gc.freeze()  # A batch would set off collections, each going through all of SQLAlchemy.
    service: Service | None = None

    def is_healthy() -> bool:
        return service is None or service.is_alive()

    for files in link.configurations(is_healthy):
        settings = Configuration.from_files(files).status.settings
        if service and _settings_used(service.settings) != _settings_used(settings):
            service.close()
            service = None
        service = service or Service(queue, notes, settings)
    if service:
        service.close()

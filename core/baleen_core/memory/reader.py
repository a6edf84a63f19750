"""A worker's side of memory: it reads the table, and passes notes to the process that writes it.

Neither ever waits or raises. Without a table the model judges alone, and a full queue drops a note.
"""

import math
import time
from collections.abc import Sequence
from pathlib import Path

import msgspec

from baleen_core.memory import ladder
from baleen_core.memory.entries import MAX_RECIPIENTS
from baleen_core.memory.notes import Note, Scanned
from baleen_core.memory.table import Table, today
from baleen_core.memory.traits import Traits, person
from baleen_core.sender.facts import Recollection
from baleen_core.store.ledger.shared_queue import SharedQueue

CHECK_SECONDS = 1.0


class NoteQueue(SharedQueue[Note]):
    """The queue from the workers to memory's writer. Make it before forking."""

    def __init__(self) -> None:
        super().__init__(msgspec.json.Decoder(Note))

    def put(self, note: Note) -> bool:
        """Queue a note at once, or return False.

        One about a user's own mail sets the alarm, since an answer to that mail may come at once,
        or the login may have been hijacked.
        """
        return self.write(note, urgent=not isinstance(note, Scanned))

    def take(self) -> list[Note]:
        """Remove the waiting notes and return them. A note must never be counted twice."""
        notes = []
        for batch, end in self.batches():
            notes += batch
            self.release(end)
        return notes


class Recall:
    """Reads what memory holds about a message. Any thread may use it."""

    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir
        self._table: Table | None = None
        self._checked = -math.inf

    def recall(self, traits: Traits, recipients: Sequence[str]) -> Recollection | None:
        if (table := self._current()) is None:
            return None
        people = list(map(person, recipients[: MAX_RECIPIENTS + 1]))
        return ladder.recall(table, traits, people, today())

    def _current(self) -> Table | None:
        """The table, or None if there is none. A new file is noticed within a second."""
        if time.monotonic() - self._checked > CHECK_SECONDS or self._table is None:
            self._checked = time.monotonic()
            if not (self._table and self._table.is_current()):
                try:
                    self._table = Table(self._state_dir)
                except (OSError, ValueError):
                    self._table = None
        return self._table

"""A worker's side of memory: it reads the table, and passes notes to the process that writes it.

Neither ever waits or raises. Without a table the model judges alone, and a full pipe drops a note.
"""

import contextlib
import fcntl
import math
import os
import time
from collections.abc import Sequence
from pathlib import Path

import msgspec

from baleen_core.memory import ladder
from baleen_core.memory.entries import MAX_RECIPIENTS
from baleen_core.memory.notes import Note
from baleen_core.memory.table import Table, today
from baleen_core.memory.traits import Traits, person
from baleen_core.sender.facts import Recollection
from baleen_core.store.ledger.queue import PIPE_BYTES

CHECK_SECONDS = 1.0

_decoder, _encoder = msgspec.json.Decoder(Note), msgspec.json.Encoder()


class NoteQueue:
    """A pipe from the workers to memory's writer. Make it before forking.

    A note is one line, short enough for the kernel to write whole.
    """

    def __init__(self) -> None:
        self._reader, self._writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        with contextlib.suppress(OSError):  # Over the user's quota: the default size still works.
            fcntl.fcntl(self._writer, fcntl.F_SETPIPE_SZ, PIPE_BYTES)

    def put(self, note: Note) -> bool:
        try:
            return bool(os.write(self._writer, _encoder.encode(note) + b"\n"))
        except OSError:
            return False

    def take(self) -> list[Note]:
        try:
            return _decoder.decode_lines(os.read(self._reader, PIPE_BYTES))
        except BlockingIOError:
            return []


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
        if time.monotonic() - self._checked > CHECK_SECONDS or self._table is None:
            self._checked = time.monotonic()
            if not (self._table and self._table.is_current()):
                try:
                    self._table = Table(self._state_dir)
                except (OSError, ValueError):
                    self._table = None
        return self._table

"""The verdicts that the database doesn't have yet.

Normally they go straight from the workers' queue to the database. While that is slow or away, they
are moved to files, where they outlast a restart. While the disk is full too, they stay in the
queue, and past a limit the oldest there are dropped and counted.

A verdict leaves one place only when the next has it, so a killed process loses none, though it may
give some twice. One thread calls `batches`, and another the rest.
"""

import logging
import math
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from baleen_core.settings.storage import Subjects
from baleen_core.store.directory import make_directory
from baleen_core.store.ledger import backlog_file, shared_queue
from baleen_core.store.ledger.database import read_own_key
from baleen_core.store.ledger.queue import Queued, VerdictQueue
from baleen_core.store.ledger.verdict import Verdict, from_queue

MAX_DISK_BYTES = 1024**3
MAX_MEMORY_BYTES = 8 * 1024**2
SAVE_SECONDS = 30  # between files that are not full

log = logging.getLogger(__name__)


class Backlog:
    def __init__(self, state_dir: Path, queue: VerdictQueue, subjects: Subjects) -> None:
        self.dropped = 0
        self._state_dir, self._folder = state_dir, state_dir / "backlog"
        self._queue, self._subjects = queue, subjects
        self._end_at_last_round = 0
        self._saved_at = -math.inf
        self._stuck = False
        left_over = sorted(self._folder.glob(f"*{backlog_file.SUFFIX}"))
        self._sizes = {path: path.stat().st_size for path in left_over}

    @property
    def disk_bytes(self) -> int:
        return sum(self._sizes.copy().values())

    def batches(self) -> Iterator[list[Verdict]]:
        """Yield the verdicts in batches, oldest first. Asking for the next one deletes the last."""
        for path in self._sizes.copy():
            yield self._read(path)
            path.unlink(missing_ok=True)
            del self._sizes[path]
        for records, end in self._queue.batches():
            yield self._verdicts(records)
            self._queue.release(end)

    def begin_round(self) -> None:
        """Move the queue's verdicts to disk, if the database didn't take the last round's."""
        start, end = self._queue.start, self._queue.end
        is_behind, self._end_at_last_round = start < self._end_at_last_round, end
        is_full = end - start >= shared_queue.BATCH_BYTES
        is_due = is_full or time.monotonic() - self._saved_at >= SAVE_SECONDS
        if is_behind and is_due and not self.save():
            self._drop_oldest()

    def save(self) -> bool:
        """Move the queue's verdicts to disk. Return whether there was room for all."""
        self._saved_at = time.monotonic()
        try:
            for records, end in self._queue.batches():
                if self.disk_bytes >= MAX_DISK_BYTES:
                    return False
                self._write(self._verdicts(records))
                self._queue.release(end)
        except OSError as error:
            if not self._stuck:
                log.error(
                    "verdicts wait in memory: cannot write %s: %s", self._folder, error.strerror
                )
            self._stuck = True
            return False
        self._stuck = False
        return True

    def _drop_oldest(self) -> None:
        for records, end in self._queue.batches():
            if self._queue.end - self._queue.start <= MAX_MEMORY_BYTES:
                return
            self.dropped += len(records)
            self._queue.release(end)

    def _verdicts(self, records: Sequence[Queued]) -> list[Verdict]:
        verdicts = []
        for record in records:
            try:
                verdicts.append(from_queue(record, self._subjects))
            except Exception:  # It would be read again after a crash, and hold up all behind it.
                log.exception("a verdict could not be recorded")
                self.dropped += 1
        return verdicts

    def _write(self, batch: Sequence[Verdict]) -> None:
        data = backlog_file.encode(batch, read_own_key(self._state_dir))
        path = self._folder / f"{time.time_ns():020d}{backlog_file.SUFFIX}"
        partial = self._folder / "partial"
        make_directory(self._folder)
        partial.touch(0o600)
        partial.write_bytes(data)
        partial.replace(path)
        self._sizes[path] = len(data)

    def _read(self, path: Path) -> list[Verdict]:
        own_key = read_own_key(self._state_dir)
        try:
            return backlog_file.decode(path.read_bytes(), own_key)
        except (FileNotFoundError, msgspec.DecodeError, UnicodeError) as error:
            log.warning("discarding the verdicts in %s: %s", path, error)  # as after a power cut
            return []

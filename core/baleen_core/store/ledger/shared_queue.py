"""A queue of records from the daemon's workers to the ledger's process, in memory that they share.

Reading a record doesn't remove it. The reader `release`s it once it is stored, so if the reader is
killed, its replacement finds the record again. The memory is a file without a name, to which the
kernel appends each record in one piece however long it is. It is on no file system.

Waking the reader for every message would cost more than storing it. So the reader watches `alarm`,
which a writer sets when a batch has gathered or a record is urgent.
"""

import fcntl
import logging
import mmap
import os
import threading
from collections.abc import Iterator
from typing import Generic, TypeVar

import msgspec

from baleen_core.files import memory_file

MAX_BYTES = 16 * 1024**2
BATCH_BYTES = 512 * 1024

Record = TypeVar("Record")

log = logging.getLogger(__name__)
_encoder = msgspec.json.Encoder()


class SharedQueue(Generic[Record]):
    """Make it before forking. Any number of processes may write, and the threads of one may read.

    The alarm is set each time that another `alarm_bytes` are waiting.
    """

    def __init__(self, decoder: msgspec.json.Decoder[Record], alarm_bytes: int = MAX_BYTES) -> None:
        self.alarm = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._decoder, self._alarm_bytes = decoder, alarm_bytes
        self._file = memory_file(b"")
        fcntl.fcntl(self._file, fcntl.F_SETFL, os.O_APPEND)
        self._start = memoryview(mmap.mmap(-1, 8)).cast("Q")
        self._reading = threading.Lock()

    @property
    def start(self) -> int:
        """The position of the first record that has not been released."""
        return self._start[0]

    @property
    def end(self) -> int:
        """The position after the last record."""
        return os.lseek(self._file, 0, os.SEEK_END)

    def write(self, record: Record, *, urgent: bool = False) -> bool:
        """Add a record without waiting. Return False if the queue is full."""
        # The first line end closes any record whose writer was killed halfway.
        line = b"\n%b\n" % _encoder.encode(record)
        waiting = self.end - self._start[0]
        if waiting >= MAX_BYTES:
            return False
        try:
            if os.write(self._file, line) < len(line):
                return False
        except OSError:
            return False
        if urgent or waiting % self._alarm_bytes + len(line) >= self._alarm_bytes:
            os.eventfd_write(self.alarm, 1)
        return True

    def batches(self) -> Iterator[tuple[list[Record], int]]:
        """Yield the waiting records in batches, each with the position up to which to `release`."""
        with self._reading:
            start = self.start
            lines = os.pread(self._file, self.end - start, start)
        at, size = 0, lines.rfind(b"\n") + 1  # The last record may be unfinished.
        while at < size:
            end = lines.find(b"\n", at + BATCH_BYTES) + 1 or size
            yield self._decode(lines[at:end]), start + end
            at = end

    def release(self, position: int) -> None:
        """Remove the records before this position, and give their memory back."""
        with self._reading:
            first, last = (at - at % mmap.PAGESIZE for at in (self.start, position))
            self._start[0] = max(self.start, position)
            if first < last:
                with mmap.mmap(self._file, last - first, offset=first) as pages:
                    pages.madvise(mmap.MADV_REMOVE)

    def close(self) -> None:
        os.close(self._file)
        os.close(self.alarm)

    def _decode(self, lines: bytes) -> list[Record]:
        records = []
        for line in filter(None, lines.split(b"\n")):
            try:
                records.append(self._decoder.decode(line))
            except (msgspec.DecodeError, UnicodeError):
                log.warning("discarding a record that a worker left unfinished")
        return records

"""What a caller and its reader say to each other: records, each of one kind and a stated length.

The reader says what it finds as it goes, so the caller keeps that if the reader is stopped.
An attachment's body goes through a file in memory, at half the cost of the socket.
"""

import os
import socket
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

_HEAD = struct.Struct("!BI")
_KEPT_BYTES = 12 << 20  # of the file between attachments, since fresh pages are dear


class Record(IntEnum):
    # From the caller, in this order.
    SECONDS = 0  # of CPU that the attachment may take
    FILE_NAME = 1
    ENCODING = 2
    BODY_SIZE = 3
    # From the reader. Several names or links have a line each.
    READY = 4  # once, when it is confined
    NAMES = 5
    PLAIN_NAMES = 6  # of files that hold plain text, where the name would suggest a program
    PAGE = 7
    LINKS = 8
    CUT = 9  # Some of the attachment was past a limit.
    DONE = 10  # with the seconds that it took


class Channel:
    """One side's end of the socket, and its descriptor of the file. `close` closes both."""

    def __init__(self, connection: socket.socket, file: int) -> None:
        self._connection = connection
        self._incoming = connection.makefile("rb")
        self._file = file

    def send(self, kind: Record, content: bytes = b"") -> None:
        self.send_together([(kind, content)])

    def send_together(self, records: list[tuple[Record, bytes]]) -> None:
        """Send several records in one write, since each write wakes the other side."""
        pieces = [_HEAD.pack(kind, len(content)) + content for kind, content in records]
        self._connection.sendall(b"".join(pieces))

    @contextmanager
    def lending(self, body: memoryview) -> Iterator[None]:
        """Within this block, the other side may `borrow` the body."""
        try:
            if os.pwrite(self._file, body, 0) < len(body):
                raise OSError("there is no room for the attachment")
            yield
        finally:
            if len(body) > _KEPT_BYTES:
                os.ftruncate(self._file, 0)

    def borrow(self, size: int) -> bytes:
        return os.pread(self._file, size, 0)

    def send_text(self, kind: Record, text: str) -> None:
        self.send(kind, text.encode(errors="replace"))

    def receive(self, max_bytes: int) -> tuple[int, bytes]:
        """The next record. Raises ConnectionError if the other side has gone, or says too much."""
        head = self._incoming.read(_HEAD.size)
        if len(head) == _HEAD.size:
            kind, size = _HEAD.unpack(head)
            if size <= max_bytes and len(content := self._incoming.read(size)) == size:
                return kind, content
        raise ConnectionError("the channel has ended")

    def close(self) -> None:
        self._incoming.close()
        self._connection.close()
        os.close(self._file)

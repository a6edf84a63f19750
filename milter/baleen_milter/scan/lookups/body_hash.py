"""The hash of a body as DKIM canonicalizes it (RFC 6376, 3.4), taken as the body arrives.

dkimpy's own takes seconds on a large body, and starts afresh for each signature.
"""

import hashlib
from typing import Any

from baleen_core.message.scanning import relaxed_spaces

CRLF = b"\r\n"
HASHES = {"sha1": hashlib.sha1, "sha256": hashlib.sha256}
_LINES_AT_ONCE = 32768


class BodyHash:
    """Hashes a body for DKIM as it arrives.

    Name each algorithm with `want`, before the first `update`. `finish` ends the body.
    """

    def __init__(self, *, relaxed: bool) -> None:
        self.length = 0
        self._relaxed = relaxed
        self._hashes: dict[str, Any] = {}
        # What counts only if more follows: line ends, and then the start of another.
        self._line_ends = 0
        self._tail = b""

    def want(self, algorithm: str) -> None:
        self._hashes[algorithm] = HASHES[algorithm]()

    def update(self, chunk: bytes) -> None:
        data = self._tail + chunk
        data = relaxed_spaces(data) if self._relaxed else data
        whole = data.removesuffix(b"\r")
        whole = whole.removesuffix(b" ") if self._relaxed else whole
        self._tail = data[len(whole) :]
        ends = _final_line_ends(whole)
        self._write(whole[: len(whole) - 2 * ends])
        self._line_ends += ends

    def finish(self) -> None:
        self._write(self._tail if self._tail.endswith(b"\r") else b"")
        self._line_ends = 0
        if self.length or not self._relaxed:
            self._write(CRLF)

    def digest(self, algorithm: str) -> bytes:
        return bytes(self._hashes[algorithm].digest())

    def _write(self, text: bytes) -> None:
        if not text:
            return
        while lines := min(self._line_ends, _LINES_AT_ONCE):
            self._line_ends -= lines
            self._hash(CRLF * lines)
        self._hash(text)

    def _hash(self, text: bytes) -> None:
        self.length += len(text)
        for running in self._hashes.values():
            running.update(text)


def _final_line_ends(data: bytes) -> int:
    if not data.endswith(CRLF):
        return 0
    run = data[len(data.rstrip(CRLF)) :]
    # After the last doubled byte, the two take turns.
    return (len(run) - 1 - max(run.rfind(b"\r\r"), run.rfind(b"\n\n"))) // 2

"""One message on its way in: its envelope and as much of its text as will be read.

Memory is bounded by the parser's limits. Verdict fields are counted even beyond them, so that
padding a header can't keep a forged one from being removed.
"""

from baleen_core import authentication
from baleen_core.message import MAX_MESSAGE_BYTES
from baleen_core.message.limits import MAX_HEADER_BYTES
from baleen_core.message.route import received_header
from baleen_milter import headers
from baleen_milter.envelope import Envelope

RESULTS = authentication.FIELD.decode()
GATE_PASS = headers.GATE_PASS.lower()
_SET_ASIDE = headers.VERDICTS | {RESULTS}


class Inbound:
    """`verdict_fields` counts by lower-case name. `results` are Authentication-Results values."""

    def __init__(self, envelope: Envelope, helo: bytes = b"") -> None:
        self.envelope = envelope
        self.verdict_fields: dict[str, int] = {}
        self.results: list[bytes] = []
        self.gate_pass = b""
        self.damaged = False  # Part of it was lost to an error of ours.
        # The mail server hides its own Received from milters, but stored mail has it.
        self._lines = [received_header(helo, envelope.client)]
        self._chunks: list[bytes] = []
        self._header_bytes = self._body_bytes = 0

    def add_field(self, name: str, value: bytes) -> None:
        key = name.lower()
        if key in _SET_ASIDE:
            self._set_aside(key, value)
        elif self._header_bytes <= MAX_HEADER_BYTES:
            line = b"%b: %b\n" % (name.encode(), value)
            self._header_bytes += len(line)
            self._lines.append(line)

    def add_chunk(self, chunk: bytes) -> None:
        if self._body_bytes <= MAX_MESSAGE_BYTES:
            self._body_bytes += len(chunk)
            self._chunks.append(chunk)

    def take_text(self, trusted_results: list[bytes]) -> tuple[bytes, int]:
        """Give up the message's bytes, and where its body starts."""
        results = [b"%b: %b\n" % (authentication.FIELD, value) for value in trusted_results]
        header = b"".join([*results, *self._lines, b"\n"])
        raw = b"".join([header, *self._chunks])
        self._chunks.clear()
        return raw, len(header)

    def _set_aside(self, key: str, value: bytes) -> None:
        if key != RESULTS:
            self.verdict_fields[key] = self.verdict_fields.get(key, 0) + 1
            if key == GATE_PASS and not self.gate_pass:
                self.gate_pass = value.strip()
        elif self._header_bytes <= MAX_HEADER_BYTES:
            self._header_bytes += len(key) + len(value)
            self.results.append(value)

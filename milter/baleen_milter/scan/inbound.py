"""One message on its way in: its envelope and as much of its text as will be read.

Memory is bounded by the parser's limits. Verdict fields are counted even beyond them, so that
padding a header can't keep a forged one from being removed.
"""

import io

from baleen_core import verdict_fields
from baleen_core.message import MAX_MESSAGE_BYTES
from baleen_core.message.limits import MAX_HEADER_BYTES
from baleen_core.message.scanning import with_lf
from baleen_milter.scan.envelope import Envelope
from baleen_milter.scan.lookups.inquiry import Inquiry

RESULTS = "authentication-results"
MAX_RESULTS = 100
MAX_RESULT_BYTES = 1000
_SET_ASIDE = verdict_fields.ALL | {RESULTS}


class Inbound:
    """A message as it arrives, field by field and chunk by chunk.

    `verdict_fields` counts by lower-case name. `results` start the first Authentication-Results.

    The text is kept in one buffer with LF line ends, which spares a large message two copies.
    """

    def __init__(self, envelope: Envelope, inquiry: Inquiry | None = None) -> None:
        self.envelope = envelope
        self.inquiry = inquiry
        self.verdict_fields: dict[str, int] = {}
        self.results: list[bytes] = []
        self.result_count = 0
        self.damaged = False  # Part of it was lost to an error of ours.
        self._text = io.BytesIO()
        self._header_room = MAX_HEADER_BYTES
        self._body_start = 0
        self._after_cr = False

    def add_field(self, name: str, value: bytes) -> None:
        """Add a header field. `value` is all that follows the colon."""
        if self.inquiry:
            self.inquiry.add_field(name, value)
        if (key := name.lower()) in _SET_ASIDE:
            self._set_aside(key, value)
        elif self._header_room >= 0:
            self._header_room -= self._text.write(b"%b:%b\n" % (name.encode(), value))

    def add_chunk(self, chunk: bytes) -> None:
        if self.inquiry:
            self.inquiry.add_chunk(chunk)
        self._end_header()
        if self._text.tell() > MAX_MESSAGE_BYTES:
            return
        if self._after_cr and chunk.startswith(b"\n"):  # A line end split between two chunks.
            self._text.seek(-1, io.SEEK_CUR)
        self._text.write(with_lf(chunk))
        self._after_cr = chunk.endswith(b"\r")

    def text(self) -> tuple[bytes, int]:
        """The message's bytes, and where its body starts."""
        self._end_header()
        return self._text.getvalue(), self._body_start

    def _end_header(self) -> None:
        if not self._body_start:
            self._text.write(b"\n")
            self._body_start = self._text.tell()

    def _set_aside(self, key: str, value: bytes) -> None:
        if key != RESULTS:
            self.verdict_fields[key] = self.verdict_fields.get(key, 0) + 1
            return
        self.result_count += 1
        if self.result_count <= MAX_RESULTS:
            self.results.append(value[:MAX_RESULT_BYTES])

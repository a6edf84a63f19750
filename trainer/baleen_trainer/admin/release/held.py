"""A message in quarantine, and taking its spam flags off, so that no rule files it in Junk."""

import re
from email.header import Header
from typing import NamedTuple

from baleen_core import verdict_fields
from baleen_core.message import header
from baleen_core.store.ledger.queue import claimed_id
from baleen_core.verdict_fields import ID, SPAM, TAG, value_of

_FIELD = rb"([!-9;-~]+)[ \t]*:(.*(?:\n[ \t].*)*)\n"
_FLAGS = {name.encode() for name in verdict_fields.ALL - {ID.lower()}}


class Held(NamedTuple):
    queue_id: str
    raw: bytes
    sender: str
    recipients: list[str]  # like the sender, quoted where SMTP needs that

    @property
    def fields(self) -> header.Fields:
        return header.read(self.raw, 0, len(self.raw))[0]

    @property
    def id(self) -> str:
        """The Baleen id in its header, or ""."""
        return claimed_id(self.fields)

    def unflagged(self, lines: bytes, prefix: bytes = b"") -> bytes:
        """Its header's lines with the id, but without the verdict or `subject_tag`.

        A queue file may have a `prefix` before each field.
        """
        tag = header.decode(value_of(TAG, self.fields) or b"")

        def cleared(field: re.Match[bytes]) -> bytes:
            name = field[1].lower()
            if name == b"subject" and tag:
                return b"%b%b:%b\n" % (prefix, field[1], _untagged(field[2], tag))
            if name == ID.lower().encode():
                return b"%b%b: No\n%b" % (prefix, SPAM.encode(), field[0])
            return b"" if name in _FLAGS else field[0]

        return re.sub(b"(?m)^" + re.escape(prefix) + _FIELD, cleared, lines)


def _untagged(subject: bytes, tag: str) -> bytes:
    if subject.lstrip().startswith(tag.encode()):
        return subject.lstrip().removeprefix(tag.encode())
    shown = header.decode(subject.replace(b"\n", b"").strip())
    if not shown.startswith(tag):
        return subject
    text = " ".join(shown.removeprefix(tag).split()).encode(errors="replace")
    return b" " + Header(text, "utf-8", header_name="Subject").encode().encode()

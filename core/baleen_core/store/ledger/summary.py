"""What the ledger keeps of a message for the helpdesk: its addresses and, maybe, its subject.

A summary is encrypted with the ledger's key, and is deleted with its verdict.
"""

from collections.abc import Sequence
from zlib import crc32

import msgspec

from baleen_core.message import Message, header
from baleen_core.store.ledger import digest
from baleen_core.verdict_fields import value_of

MAX_SUBJECT = 300
MAX_ADDRESS = 254  # RFC 5321, 4.5.3.1.3
COMPARED_BANDS = 6
_EMPTY_BODY = digest.text_digest(b"")


class Description(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """What a worker adds to the envelope, for the summary and for searches."""

    subject: str = ""
    message_id: str = ""
    bands: Sequence[bytes] = ()  # of the text's sketch, as in `memory.traits`


class Summary(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """A message's addresses and subject. The fields are stored in order, so a new one goes last."""

    authors: Sequence[str]  # the From address or, if there is not exactly one, the first few
    sender: str  # of the envelope
    recipients: Sequence[str]
    subject: str | None  # None unless `ledger.subjects` says to keep it
    fingerprints: Sequence[int]
    host: str = ""  # whose mail server holds it, if it was quarantined

    @property
    def author(self) -> str:
        return self.authors[0] if self.authors else ""

    @property
    def senders(self) -> list[str]:
        return [*self.authors, self.sender]

    @property
    def parties(self) -> list[str]:
        return [*self.senders, *self.recipients]


def describe(message: Message, bands: Sequence[bytes]) -> Description:
    subject = header.decode(value_of("subject", message.fields) or b"")[:MAX_SUBJECT]
    message_id = message.headers.get(b"message-id", b"")[:MAX_ADDRESS].partition(b">")[0]
    return Description(
        subject.encode(errors="replace").decode(),  # Some charsets can spell a lone surrogate.
        message_id.rpartition(b"<")[2].decode(errors="replace"),
        bands[:COMPARED_BANDS],
    )


def fingerprints(description: Description, body_digest: bytes, authors: Sequence[str]) -> list[int]:
    """Up to eight numbers, of which copies of a message share at least one. 0 stands for none.

    They are of the body, of the author with the subject, and of the bands that near copies share.
    """
    heading = " ".join([*authors, description.subject]).encode(errors="replace")
    return [
        0 if body_digest == _EMPTY_BODY else crc32(body_digest),
        crc32(heading) if description.subject else 0,
        *map(crc32, description.bands),
    ]


def are_copies(one: Sequence[int], other: Sequence[int]) -> bool:
    """Tell whether two messages with these fingerprints are copies or near copies."""
    return any(ours and ours == theirs for ours, theirs in zip(one, other, strict=False))


def encrypt(summary: Summary, key: bytes, verdict_id: str) -> bytes:
    return digest.encrypt(summary, key + b"summary", verdict_id)


def decrypt(sealed: bytes | None, key: bytes, verdict_id: str) -> Summary | None:
    """A verdict's summary, or None if it has none or its key has been lost."""
    return digest.decrypt(sealed or b"", key + b"summary", verdict_id, Summary)

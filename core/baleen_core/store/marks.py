"""The mark by which Baleen knows the mail that it sends itself: a digest, or a released message.

    X-Baleen-Mark: KIND TIME RECIPIENTS SIGNATURE

The signature is an HMAC of the other three, the subject and the whole body. So only the site can
make a mark, and a copied one fits no other text. The daemon also checks the time and the
recipients, so that even the same message can't be sent again later, or to someone else.
"""

import hashlib
import hmac
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from baleen_core.files import write_atomically
from baleen_core.message import header
from baleen_core.verdict_fields import value_of

FIELD = "X-Baleen-Mark"
FRESH_SECONDS = 3600
_KEY_FILE = "mark.key"
_SIGNED_FIELDS = (b"subject", b"content-type", b"content-transfer-encoding")
_START = f"{FIELD}: ".encode()

Kind = Literal["digest", "release"]


class Mark(NamedTuple):
    """A mark whose signature is right."""

    kind: str
    time: int
    recipients: str  # as a keyed digest, since some may be blind copies

    def is_fresh_for(self, key: bytes, recipients: Iterable[str]) -> bool:
        """Whether the mark was made lately, and for exactly these recipients."""
        fresh = abs(time.time() - self.time) <= FRESH_SECONDS
        return fresh and self.recipients == _digest_of(key, self.time, recipients)


def key_from(ledger_key: bytes) -> bytes:
    """The key of the marks, which is the same on all hosts of a fleet."""
    return hmac.digest(ledger_key, b"marks", "sha256")


def save_key(state_dir: Path, ledger_key: bytes) -> bytes:
    """Put the key where the daemon's workers can read it without the database, and return it."""
    key = key_from(ledger_key)
    if read_key(state_dir) != key:
        write_atomically(state_dir / _KEY_FILE, key)
    return key


def read_key(state_dir: Path) -> bytes:
    """The key that `save_key` wrote. If it can't be read it is empty, and no mark is right."""
    try:
        return (state_dir / _KEY_FILE).read_bytes()
    except OSError:
        return b""


def add(raw: bytes, key: bytes, kind: Kind, recipients: Iterable[str]) -> bytes:
    """Return the message, which has LF line ends, with a mark at its top."""
    now = int(time.time())
    claim = f"{kind} {now} {_digest_of(key, now, recipients)}".encode()
    return b"%b%b\n\t%b\n%b" % (_START, claim, _signature(key, claim, *header.split(raw)), raw)


def may_have_one(raw: bytes) -> bool:
    """Whether a message may have a mark. This test is quick enough for every message."""
    return _START in raw


def verify(raw: bytes, key: bytes) -> Mark | None:
    """The message's mark, if it has one that this key made for this text."""
    if not key or not may_have_one(raw):
        return None
    fields, body = header.split(raw)
    words = (value_of(FIELD, fields) or b"").split()
    signature = _signature(key, b" ".join(words[:3]), fields, body)
    if not hmac.compare_digest(b"".join(words[3:]), signature):
        return None
    return Mark(words[0].decode(), int(words[1]), words[2].decode())


def is_digest(raw: bytes, key: bytes) -> bool:
    """Tell whether this is one of the site's digests, of any age."""
    mark = verify(raw, key)
    return mark is not None and mark.kind == "digest"


def _digest_of(key: bytes, moment: int, recipients: Iterable[str]) -> str:
    listed = "\n".join(sorted({recipient.lower() for recipient in recipients}))
    return hmac.digest(key, f"{moment} {listed}".encode(errors="replace"), "sha256").hex()[:24]


def _signature(key: bytes, claim: bytes, fields: header.Fields, body: bytes) -> bytes:
    signed = [field for field in fields if field[0] in _SIGNED_FIELDS]
    # An mbox file quotes "From " lines, and mail stores differ in how a message ends.
    text = body.replace(b"\n>From ", b"\nFrom ").rstrip(b"\n")
    data = msgspec.msgpack.encode([claim, sorted(signed), hashlib.sha256(text).digest()])
    return hmac.digest(key, data, "sha256").hex()[:32].encode()

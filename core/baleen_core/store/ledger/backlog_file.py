"""The form of the files in which verdicts wait for the database: one line of JSON for each.

The ledger's key is out of reach while its database is, so the host's own key encrypts them.
"""

from collections.abc import Iterable, Sequence

import msgspec

from baleen_core.store.ledger.digest import decrypt, encrypt
from baleen_core.store.ledger.queue import Grounds, is_id
from baleen_core.store.ledger.summary import Summary
from baleen_core.store.ledger.verdict import Verdict

SUFFIX = ".v1"


class _Private(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """The parts of a verdict that are encrypted."""

    digest: bytes
    facts: bytes
    names: Sequence[bytes] = ()
    summary: Summary | None = None


class _Line(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """A verdict as it is stored. Early releases have `digest` and `facts` in place of `private`."""

    id: str
    queue_id: str
    time: float
    score: float
    spam: bool
    action: str
    model: str
    digest: bytes
    audit_probability: float
    facts: bytes = b""
    unused_secret: bytes = b""
    unused_authors: Sequence[str] = ()
    grounds: Grounds = Grounds()
    checks: str | None = None
    private: bytes = b""


_COMMON = "id queue_id time score spam action model audit_probability grounds checks".split()
_encoder, _decoder = msgspec.json.Encoder(), msgspec.json.Decoder(_Line)


def encode(batch: Iterable[Verdict], own_key: bytes) -> bytes:
    return _encoder.encode_lines([_line(verdict, own_key) for verdict in batch])


def decode(data: bytes, own_key: bytes) -> list[Verdict]:
    """Read a file. Raises msgspec.DecodeError or UnicodeError if it is damaged."""
    # A row that the database refuses would hold up all behind it.
    lines = {line.id: line for line in _decoder.decode_lines(data) if is_id(line.id)}
    return [_verdict(line, own_key) for line in lines.values()]


def _line(verdict: Verdict, own_key: bytes) -> _Line:
    private = _Private(verdict.digest, verdict.facts, verdict.names, verdict.summary)
    sealed = encrypt(private, own_key + b"backlog", verdict.id)
    return _Line(**{name: getattr(verdict, name) for name in _COMMON}, digest=b"", private=sealed)


def _verdict(line: _Line, own_key: bytes) -> Verdict:
    private = decrypt(line.private, own_key + b"backlog", line.id, _Private)
    # After the host's key was lost, the verdict still counts, but nothing matches it.
    private = private or _Private(line.digest, line.facts)
    common = {name: getattr(line, name) for name in _COMMON}
    return Verdict(**common, **msgspec.structs.asdict(private))

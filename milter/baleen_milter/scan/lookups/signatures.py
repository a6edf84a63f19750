"""DKIM (RFC 6376, 8463), by dkimpy, on the fields and the body as they were sent.

Whoever sends a message writes its signatures and keys, so their number and size are limited.
"""

import base64
import re
from functools import lru_cache
from typing import Any

import dkim
from dkim.util import InvalidTagValueList, parse_tag_value

from baleen_core.domains import domain_of, owner_of
from baleen_core.facts import UNKNOWN, Check
from baleen_milter.scan.lookups.body_hash import BodyHash
from baleen_milter.scan.lookups.resolver import Answer, Records, Resolver

MAX_READ = 50
MAX_VERIFIED = 6
MAX_SIGNATURE_BYTES = 8192
MAX_SIGNED_FIELDS = 200
MAX_SIGNED_BYTES = 100_000
MAX_KEY_BYTES = 2048
MAX_KEYS = 2  # at one name
MIN_KEY_BITS = 1024  # RFC 8301
MAX_KEY_BITS = 8192
MAX_EXPONENT_BITS = 64

Field = tuple[bytes, bytes]  # A name, and all that follows its colon, with folds as LF.

_LONG_GAP = re.compile(rb"\s{100}")
# dkimpy lets the errors of its parsers through.
_MALFORMED = (dkim.DKIMException, InvalidTagValueList, ValueError, LookupError, TypeError)


class Signature:
    """One DKIM-Signature field. It has no `key` if it is malformed."""

    def __init__(self, field: Field) -> None:
        self.key: Answer | None = None
        self._field = field
        self._tags: dict[bytes, bytes] = {}
        if len(field[1]) <= MAX_SIGNATURE_BYTES and not _LONG_GAP.search(field[1]):
            try:
                self._tags = parse_tag_value(field[1])
            except InvalidTagValueList:
                self._tags = {}
        self.domain = domain_of(self._tags.get(b"d", b"").decode(errors="replace"))

    def prepare(self, resolver: Resolver, bodies: dict[bool, BodyHash]) -> None:
        """Ask for the key, and add to `bodies` the hash that this needs."""
        tags = self._tags
        try:
            dkim.validate_signature_fields(tags)
        except _MALFORMED:
            return
        self._names = [name.strip() for name in tags[b"h"].lower().split(b":")]
        # "d=a@b" is refused above only if it is ASCII.
        if b"from" not in self._names or len(self._names) > MAX_SIGNED_FIELDS or b"@" in tags[b"d"]:
            return
        relaxed = tags.get(b"c", b"").endswith(b"/relaxed")
        self._algorithm = tags[b"a"].decode().partition("-")[2]
        self._body = bodies.setdefault(relaxed, BodyHash(relaxed=relaxed))
        self._body.want(self._algorithm)
        selector = domain_of(tags[b"s"].decode(errors="replace"))
        self.key = resolver.ask(f"{selector}._domainkey.{self.domain}", "TXT")

    def check(self, fields: list[Field], records: Records | None) -> Check:
        """`records` are the answer to `key`. The body's hash must be finished."""
        try:
            result = self._result(fields, records) if self.key else "permerror"
        except _MALFORMED:
            result = "permerror"
        return Check("dkim", self.domain, result)

    def _result(self, fields: list[Field], records: Records | None) -> str:
        tags = self._tags
        if b"l" in tags and int(tags[b"l"]) < self._body.length:
            return "policy"  # Anyone may have written the rest of the body. RFC 6376, 8.2.
        if base64.b64decode(tags[b"bh"]) != self._body.digest(self._algorithm):
            return "fail"
        if records is None:
            return UNKNOWN
        found = (_key(text) for text in records[:10] if len(text) <= MAX_KEY_BYTES)
        keys = [key for key in found if key and tags[b"a"].startswith(key[2])][:MAX_KEYS]
        wanted = set(self._names)
        signed = [field for field in fields if field[0].lower() in wanted]
        size = sum(len(value) for _, value in signed)
        if not keys or len(signed) > MAX_SIGNED_FIELDS or size > MAX_SIGNED_BYTES:
            return "permerror"
        return "pass" if any(self._verifies(signed, key) for key in keys) else "fail"

    def _verifies(self, signed: list[Field], key: tuple[Any, int, bytes]) -> bool:
        verifier = dkim.DKIM(minkey=MIN_KEY_BITS)
        verifier.headers = list(map(_as_sent, signed))
        verifier.pk, verifier.keysize, verifier.ktag = key
        # Without "bh", dkimpy leaves the body to us.
        tags = {name: value for name, value in self._tags.items() if name != b"bh"}
        return bool(verifier.verify_sig_process(tags, [*self._names], _as_sent(self._field), None))


def chosen(fields: list[Field], author: str) -> list[Signature]:
    """The signatures to verify. Those of the author's domain come first, as they matter most."""
    found = [field for field in fields if field[0].lower() == b"dkim-signature"]
    # Each hop adds its own on top, so the author's are the last.
    signatures = list(map(Signature, found[-MAX_READ:]))
    owner = owner_of(author)
    signatures.sort(key=lambda signature: owner_of(signature.domain) != owner)
    return signatures[:MAX_VERIFIED]


def _as_sent(field: Field) -> Field:
    return field[0], field[1].replace(b"\r\n", b"\n").replace(b"\n", b"\r\n") + b"\r\n"


@lru_cache(maxsize=1000)
def _key(record: bytes) -> tuple[Any, int, bytes] | None:
    """The key, its size and its type, unless it is revoked, weak, costly or not for mail."""
    try:
        key, bits, kind, for_reports = dkim.evaluate_pk(b"", record)
    except (*_MALFORMED, AssertionError):
        return None
    if kind == b"rsa" and not (
        MIN_KEY_BITS <= bits <= MAX_KEY_BITS
        and 1 < key["publicExponent"].bit_length() <= MAX_EXPONENT_BITS
    ):
        return None
    return (key, bits, kind) if key and not for_reports else None

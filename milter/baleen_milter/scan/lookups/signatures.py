"""DKIM (RFC 6376, 8463), on the fields and the body as they were sent.

dkimpy reads the tags and picks the fields. The rest of it is slow, so OpenSSL checks the signature.
Whoever sends a message writes its signatures and keys, so their number and size are limited.
"""

import base64
import hashlib
import re
from functools import lru_cache

import dkim
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ed25519, padding, rsa, utils
from dkim.canonicalization import CanonicalizationPolicy, InvalidCanonicalizationPolicyError
from dkim.util import InvalidTagValueList, parse_tag_value

from baleen_core.columns.hashing import relaxed_spaces
from baleen_core.sender.domains import domain_of, owner_of
from baleen_core.sender.facts import UNKNOWN, Check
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
Key = rsa.RSAPublicKey | ed25519.Ed25519PublicKey

_SIGNATURE_TAG = re.compile(rb"((?:^|;)\s*+b\s*+=)[^;]*+")
_LONG_GAP = re.compile(rb"\s{100}")
# dkimpy lets the errors of its parsers through.
_MALFORMED = (
    dkim.DKIMException,
    InvalidCanonicalizationPolicyError,
    InvalidTagValueList,
    ValueError,
    LookupError,
    TypeError,
)
_HASHES = {"sha1": utils.Prehashed(hashes.SHA1()), "sha256": utils.Prehashed(hashes.SHA256())}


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
        """Verify it, once the body's hash is finished. `records` are the answer to `key`."""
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
        kind = tags[b"a"].partition(b"-")[0]
        found = (_key(text, kind) for text in records[:10] if len(text) <= MAX_KEY_BYTES)
        keys = list(filter(None, found))[:MAX_KEYS]
        wanted = set(self._names)
        signed = [field for field in fields if field[0].lower() in wanted]
        size = sum(len(value) for _, value in signed)
        if not keys or len(signed) > MAX_SIGNED_FIELDS or size > MAX_SIGNED_BYTES:
            return "permerror"
        digest = self._digest(signed)
        return "pass" if any(self._verifies(digest, key) for key in keys) else "fail"

    def _digest(self, signed: list[Field]) -> bytes:
        form = CanonicalizationPolicy.from_c_value(self._tags.get(b"c", b"simple/simple"))
        canonical = _relaxed if form.header_algorithm.name == b"relaxed" else _as_sent
        names = [*self._names, b"from"]  # Once more, so that a From added on top breaks it.
        own = self._field[0], _SIGNATURE_TAG.sub(rb"\1", self._field[1])
        lines = map(canonical, [*dkim.select_headers(signed, names), own])
        return hashlib.new(self._algorithm, b"\r\n".join(lines).rstrip()).digest()

    def _verifies(self, digest: bytes, key: Key) -> bool:
        signature = base64.b64decode(self._tags[b"b"])
        try:
            if isinstance(key, rsa.RSAPublicKey):
                padded = signature.rjust((key.key_size + 7) // 8, b"\0")  # Some signers trim it.
                key.verify(padded, digest, padding.PKCS1v15(), _HASHES[self._algorithm])
            else:
                key.verify(signature, digest)
        except InvalidSignature:
            return False
        return True


def chosen(fields: list[Field], author: str) -> list[Signature]:
    """The signatures to verify. Those of the author's domain come first, as they matter most."""
    found = [field for field in fields if field[0].lower() == b"dkim-signature"]
    # Each hop adds its own on top, so the author's are the last.
    signatures = list(map(Signature, found[-MAX_READ:]))
    owner = owner_of(author)
    signatures.sort(key=lambda signature: owner_of(signature.domain) != owner)
    return signatures[:MAX_VERIFIED]


def _as_sent(field: Field) -> bytes:
    return b":".join(field).replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")


def _relaxed(field: Field) -> bytes:
    """A field in the relaxed canonical form (RFC 6376, 3.4.2)."""
    unfolded = field[1].replace(b"\r\n", b"\n").replace(b"\n", b"")
    return field[0].lower().rstrip() + b":" + relaxed_spaces(unfolded).strip()


@lru_cache(maxsize=1000)
def _key(record: bytes, kind: bytes) -> Key | None:
    """The key, unless it is of another kind, revoked, weak, costly or not for mail."""
    try:
        tags = parse_tag_value(record)
        services = {service.strip() for service in tags.get(b"s", b"*").split(b":")}
        if tags.get(b"v", b"DKIM1") != b"DKIM1" or services.isdisjoint((b"*", b"email")):
            return None
        if tags.get(b"k", b"rsa") != kind:
            return None
        data = base64.b64decode(tags[b"p"])
        if kind == b"ed25519":
            return ed25519.Ed25519PublicKey.from_public_bytes(data)
        key = serialization.load_der_public_key(data)
    except (*_MALFORMED, UnsupportedAlgorithm):
        return None
    if isinstance(key, rsa.RSAPublicKey) and MIN_KEY_BITS <= key.key_size <= MAX_KEY_BITS:
        return key if 1 < key.public_numbers().e.bit_length() <= MAX_EXPONENT_BITS else None
    return None

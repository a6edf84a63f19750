"""DKIM (RFC 6376, 8301, 8463), on the fields and the body as they were sent.

dkimpy reads the tags. The rest of it is slow, so OpenSSL checks the signature.
Whoever sends a message writes its signatures and keys, so their number and size are limited.
"""

import base64
import re

import dkim
from dkim.util import InvalidTagValueList, parse_tag_value

from baleen_core.message.scanning import relaxed_spaces
from baleen_core.sender.domains import domain_of, owner_of
from baleen_core.sender.facts import UNKNOWN, Check
from baleen_milter.scan.lookups import keys
from baleen_milter.scan.lookups.body_hash import HASHES, BodyHash
from baleen_milter.scan.lookups.resolver import Answer, Resolver
from baleen_milter.scan.lookups.wire import Records

MAX_READ = 50
MAX_VERIFIED = 6
MAX_SIGNATURE_BYTES = 8192
MAX_SIGNED_FIELDS = 200
MAX_SIGNED_BYTES = 100_000
MAX_KEYS = 2  # at one name

Field = tuple[bytes, bytes]  # A name, and all that follows its colon, with folds as LF.

_SIGNATURE_TAG = re.compile(rb"(;\s*+b\s*+=)[^;]*+")
_LONG_GAP = re.compile(rb"\s\s{99}")  # dkimpy's patterns take quadratic time on one.
# dkimpy lets the errors of its parsers through.
_MALFORMED = (dkim.DKIMException, ValueError, LookupError, TypeError)
_FORMS = re.compile(rb"(simple|relaxed)(?:/(simple|relaxed))?")


class Signature:
    """One DKIM-Signature field. It has no `key` if it is malformed.

    After `check`, `is_void` says that it holds, as far as is known, but may not count as a pass.
    """

    def __init__(self, field: Field) -> None:
        self.key: Answer | None = None
        self.is_void = False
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
        if b"dns/txt" in map(bytes.strip, tags.get(b"q", b"").split(b":")):
            del tags[b"q"]  # dkimpy refuses a list of methods, of which unknown ones are ignored.
        try:
            dkim.validate_signature_fields(tags)
        except _MALFORMED:
            return
        self._names = [name.strip() for name in tags[b"h"].lower().split(b":")]
        # "d=a@b" is refused above only if it is ASCII.
        if b"from" not in self._names or len(self._names) > MAX_SIGNED_FIELDS or b"@" in tags[b"d"]:
            return
        if not (forms := _FORMS.fullmatch(tags.get(b"c", b"simple"))):
            return
        self._canonical = _relaxed if forms[1] == b"relaxed" else _as_sent
        relaxed = forms[2] == b"relaxed"
        self._algorithm = tags[b"a"].decode().partition("-")[2]
        self._body = bodies.setdefault(relaxed, BodyHash(relaxed=relaxed))
        self._body.want(self._algorithm)
        selector = domain_of(tags[b"s"].decode(errors="replace"))
        self.key = resolver.ask(f"{selector}._domainkey.{self.domain}", "TXT")

    def check(self, fields: list[Field], records: Records | None) -> Check | None:
        """Verify it, once the body's hash is finished. `records` are the answer to `key`.

        There is no result if the domain is testing DKIM: its mail must count as unsigned.
        """
        published = keys.among(records or ())
        try:
            result, key = self._verify(fields, published, is_known=records is not None)
        except _MALFORMED:
            result, key = "permerror", None
        flags = [one.is_testing for one in ([key] if key else published)]
        if flags and all(flags):
            self.is_void = result == "pass"
            return None
        if result in ("pass", UNKNOWN) and self._algorithm == "sha1":  # RFC 8301, 3.1
            self.is_void, result = True, "permerror"
        return Check("dkim", self.domain, result)

    def _verify(
        self, fields: list[Field], published: list[keys.Key], *, is_known: bool
    ) -> tuple[str, keys.Key | None]:
        """The result, and the key by which it passes."""
        tags = self._tags
        if not self.key:
            return "permerror", None
        if b"l" in tags and int(tags[b"l"]) < self._body.length:
            return "policy", None  # Anyone may have written the rest of the body. RFC 6376, 8.2.
        if base64.b64decode(tags[b"bh"]) != self._body.digest(self._algorithm):
            return "fail", None
        if not is_known:
            return UNKNOWN, None
        for_subdomain = (
            b"i" in tags and domain_of(tags[b"i"].decode(errors="replace")) != self.domain
        )
        usable = [
            key
            for key in published
            if key.fits(tags[b"a"]) and not (key.is_strict and for_subdomain)
        ]
        wanted = set(self._names)
        signed = [field for field in fields if field[0].lower() in wanted]
        size = sum(len(value) for _, value in signed)
        if not usable or len(signed) > MAX_SIGNED_FIELDS or size > MAX_SIGNED_BYTES:
            return "permerror", None
        signature, digest = base64.b64decode(tags[b"b"]), self._digest(signed)
        for key in usable[:MAX_KEYS]:
            if key.verifies(signature, digest, self._algorithm):
                return "pass", key
        return "fail", None

    def _digest(self, signed: list[Field]) -> bytes:
        by_name: dict[bytes, list[Field]] = {name: [] for name in self._names}
        for field in signed:
            by_name[field[0].lower()].append(field)
        # Each name takes the lowest field that is left. From is named once more, so that one
        # added on top breaks the signature.
        picked = [by_name[name].pop() for name in [*self._names, b"from"] if by_name[name]]
        unsigned = _SIGNATURE_TAG.sub(lambda tag: tag[1], b";" + self._field[1])[1:]
        lines = map(self._canonical, [*picked, (self._field[0], unsigned)])
        return HASHES[self._algorithm](b"\r\n".join(lines).rstrip()).digest()


def chosen(fields: list[Field], author: str) -> list[Signature]:
    """The signatures to verify. Those of the author's domain come first, as they matter most."""
    found = [field for field in fields if field[0].lower() == b"dkim-signature"]
    # Each hop adds its own on top, so the author's are the last.
    signatures = list(map(Signature, found[-MAX_READ:]))
    if len(signatures) > 1:
        owner = owner_of(author)
        signatures.sort(key=lambda signature: owner_of(signature.domain) != owner)
    return signatures[:MAX_VERIFIED]


def _as_sent(field: Field) -> bytes:
    return b":".join(field).replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")


def _relaxed(field: Field) -> bytes:
    """A field in the relaxed canonical form (RFC 6376, 3.4.2)."""
    unfolded = field[1].replace(b"\r\n", b"\n").replace(b"\n", b"")
    return field[0].lower().rstrip() + b":" + relaxed_spaces(unfolded).strip()

"""What memory knows a message by. Every name is a digest, which the store then keys."""

import re
import struct
from functools import lru_cache
from hashlib import blake2b

import msgspec

from baleen_core.columns import hashing
from baleen_core.columns.analysis import Analysis
from baleen_core.columns.groups.sender import is_under_own_name
from baleen_core.sender import providers
from baleen_core.sender.authentication import is_undecided
from baleen_core.sender.domains import domain_of, network_of, owner_of

PROVEN = b"proven"
BANDS, BAND_BYTES = 8, 20  # A band is five places of the text's sketch.
MIN_WORDS = 12  # Shorter texts are alike by chance.
MAX_PARENTS = 3

_MESSAGE_ID = re.compile(rb"<([^<>\s]{1,300})>")
_VIA = re.compile(rb"[ _(]via[ _]", re.IGNORECASE)
_TEMPLATED = (b"text/calendar", b"message/delivery-status", b"message/disposition-notification")
_bands = struct.Struct(f"{BAND_BYTES}s" * BANDS).unpack


class Traits(msgspec.Struct, frozen=True, array_like=True, gc=False):
    owner: bytes  # the From address's registered domain
    address: bytes  # empty unless From has exactly one
    origin: bytes  # PROVEN, or else the client's network, so that a forger is somebody else
    network: bytes
    own_domain: bool  # not a provider's, whose name says nothing of its customers
    refuted: bool  # it fails SPF outright, or a DMARC policy that its domain enforces
    bands: tuple[bytes, ...]  # near copies of the text share some
    parents: tuple[bytes, ...]  # the Message-IDs that it answers
    customer: bytes = b""  # its name, where a service or a list writes for many from one address
    checked: bool = True  # False if it may be proven for all we know
    original: bool = False  # it is proven, and its name and its text both name its domain


def digest(name: str | bytes) -> bytes:
    data = name.encode(errors="replace") if isinstance(name, str) else name
    return blake2b(data, digest_size=8).digest() if data else b""


def user_of(address: str) -> str:
    """What stands before the @, without any +detail. A bare name is all user."""
    return (address.rpartition("@")[0] or address).lower().partition("+")[0]


@lru_cache(maxsize=1024)
def person(address: str) -> tuple[bytes, bytes]:
    """The digests of an address's registered domain, and of the address itself."""
    return digest(owner_of(address)), digest(f"{user_of(address)}@{domain_of(address)}")


@lru_cache(maxsize=1024)
def _network(client: str) -> bytes:
    return digest(network_of(client))


def message_ids(field: bytes) -> tuple[bytes, ...]:
    return tuple(map(digest, _MESSAGE_ID.findall(field)[-MAX_PARENTS:]))


def traits_of(analysis: Analysis, *, stored: bool = False) -> Traits:
    """A `stored` message, which the daemon never verified, is proven by the signature it shows."""
    names, facts, headers = analysis.names, analysis.facts, analysis.message.headers
    network = _network(analysis.border.client)
    proven = names.author in names.signers if stored else bool(analysis.proofs)
    failed = [check.method for check in facts.checks if check.result == "fail"]
    # Services and lists tell their customers apart by a +detail, or by "Ann via Talk".
    shared = "+" in names.address or _VIA.search(headers.get(b"from", b""))
    owner, address = person(analysis.sender) if analysis.sender else (b"", b"")
    return Traits(
        owner=owner,
        address=address,
        origin=PROVEN if proven else network or _network(facts.client),
        network=network,
        own_domain=providers.is_own(names.domain),
        refuted="spf" in failed or ("dmarc" in failed and facts.enforced),
        bands=_bands_of(analysis),
        parents=message_ids(headers.get(b"references", b"") + headers.get(b"in-reply-to", b"")),
        customer=digest(analysis.display_name.strip('" ')) if shared else b"",
        checked=bool(facts.checks) and not is_undecided(analysis.message, facts),
        original=proven and is_under_own_name(analysis),
    )


def _bands_of(analysis: Analysis) -> tuple[bytes, ...]:
    """None for bounces and invitations, whose text is mostly a program's and the same for all."""
    words = analysis.word_hashes[0]
    templated = analysis.sender.startswith("mailer-daemon@") or any(
        part.media_type in _TEMPLATED for part in analysis.message.parts
    )
    if templated or len(words) <= 8 * MIN_WORDS:
        return ()
    return _bands(hashing.sketch(words, BANDS * BAND_BYTES // 4))

"""The traits by which memory recognises a message. Each name is a digest, which the table keys.

A "band" is a piece of the MinHash sketch of a text. Near copies have some bands in common.
"""

import re
import struct
from collections.abc import Mapping, Sequence
from functools import lru_cache
from hashlib import blake2b
from operator import attrgetter

import msgspec

from baleen_core.columns import hashing
from baleen_core.columns.analysis import Analysis
from baleen_core.columns.groups.sender import is_under_own_name
from baleen_core.message import header
from baleen_core.sender import world
from baleen_core.sender.domains import domain_of, network_of, owner_of
from baleen_core.sender.identity import MAX_LIST_BYTES, Identity

Person = tuple[bytes, bytes]  # as `person` gives

PROVEN = b"proven"
BANDS, BAND_BYTES = 8, 20  # A band is five places of the text's sketch.
NEAR_COPY = 2  # bands in common
MIN_WORDS = 12  # Shorter texts are alike by chance.
MAX_PARENTS = 3

_MESSAGE_ID = re.compile(rb"<([^<>\s]{1,300})>")
_VIA = re.compile(rb"[ _(]via[ _]", re.IGNORECASE)
_MAILTO = re.compile(rb"mailto:([^\s<>?,]{1,300})", re.IGNORECASE)
_LIST_ID = re.compile(rb"<([^<>]{1,300})>")
# The names from which programs write. Only the second kind also sends newsletters.
_NOTICES = re.compile(r"notif|(?:service|receipt|invoice|payment|billing)s?$")
_NO_REPLY = re.compile(r"(?:no|do[-_.]?not)[-_.]?reply")
_TEMPLATED = (b"text/calendar", b"message/delivery-status", b"message/disposition-notification")
_CONVERSATION = (b"list-post", b"in-reply-to", b"references")
_media_type = attrgetter("media_type")
_bands = struct.Struct(f"{BAND_BYTES}s" * BANDS).unpack


class Traits(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A message's sender, text and thread, as memory knows them.

    The ledger stores the fields in order, so a new one goes last.
    """

    owner: bytes  # the From address's registered domain
    address: bytes  # empty unless From has exactly one
    origin: bytes  # PROVEN, or else the client's network, so that a forger is somebody else
    network: bytes
    own_domain: bool  # not a provider's, whose name says nothing of its customers
    refuted: bool
    bands: tuple[bytes, ...]  # near copies of the text share some
    parents: tuple[bytes, ...]  # the Message-IDs that it answers
    customer: bytes = b""  # its name, where a service or a list writes for many from one address
    checked: bool = True  # False if it may be proven for all we know
    original: bool = False  # it may be proven, and its name and its text both name its domain
    message_id: bytes = b""
    # The registered domain and the address of a proven guest who passes an invitation on.
    guest: Person | None = None
    # The same of the author of the message that a bounce returns, and that message's id.
    returned: tuple[bytes, bytes, bytes] | None = None
    undecided: bool = False  # Only a failure of DNS may have left it unproven.
    company: bool = False  # Not just anyone can have an address in its domain.
    service: bool = False  # Its domain is well known, or sends notices and bans forgery.
    newsletter: bool = False  # It offers to unsubscribe, and is neither a notice nor a reply.
    stream: bytes = b""  # which of its sender's kinds of mail it is: by name, list and the above
    mailing_list: Person | None = None  # that it truly came through
    list_address: bool = False  # Mail to its From address is a post, or unsubscribes.
    no_reply: bool = False  # Such an address may send receipts that look like its newsletter.
    mail_merge: bool = False  # Its From address takes requests to unsubscribe, but no posts.


def as_proven(traits: Traits) -> Traits:
    """The traits that the message would have if its sender were proven."""
    return msgspec.structs.replace(traits, origin=PROVEN, checked=True, undecided=False)


def digest(name: str | bytes) -> bytes:
    data = name.encode(errors="replace") if isinstance(name, str) else name
    return blake2b(data, digest_size=8).digest() if data else b""


def user_of(address: str) -> str:
    """What stands before the @, without any +detail. A bare name is all user."""
    return (address.rpartition("@")[0] or address).lower().partition("+")[0]


@lru_cache(maxsize=1024)
def person(address: str) -> Person:
    """The digests of an address's registered domain, and of the address itself."""
    return digest(owner_of(address)), digest(f"{user_of(address)}@{domain_of(address)}")


@lru_cache(maxsize=1024)
def _network(client: str) -> bytes:
    return digest(network_of(client))


def _message_ids(field: bytes) -> tuple[bytes, ...]:
    return tuple(map(digest, _MESSAGE_ID.findall(field)[-MAX_PARENTS:])) if field else ()


def own_id(headers: Mapping[bytes, bytes]) -> bytes:
    """The digest of a message's Message-ID, or nothing if it has none."""
    found = _MESSAGE_ID.findall(headers.get(b"message-id", b""))
    return digest(found[-1]) if found else b""


def traits_of(analysis: Analysis, *, stored: bool = False) -> Traits:
    """Work out a message's traits.

    A `stored` message, which the daemon never verified, is proven by the signature it shows.
    """
    identity, headers = analysis.identity, analysis.message.headers
    network = _network(identity.border.client)
    is_credible = identity.is_credible
    proven = is_credible if stored else identity.proof == "proven"
    undecided = identity.proof == "unchecked" and bool(identity.facts.checks)
    may_be_proven = is_credible or undecided
    # Services and lists tell their customers apart by a +detail, or by "Ann via Talk".
    shared = "+" in identity.address or _VIA.search(headers.get(b"from", b""))
    owner, address = person(identity.only_address) if identity.only_address else (b"", b"")
    user, name = user_of(identity.address), analysis.display_name.strip('" ')
    media_types = set(map(_media_type, analysis.message.parts))
    is_bounce, invites = identity.is_bounce, b"text/calendar" in media_types
    enclosures = analysis.message.enclosures if is_bounce else []
    returned = enclosures[0].header_alone() if enclosures else None
    # The text of a bounce or an invitation is mostly a program's, and the same for all.
    templated = is_bounce or not media_types.isdisjoint(_TEMPLATED)
    list_id = _list_id(headers) if b"list-id" in headers else b""
    posts_to = _mailto(headers, b"list-post")
    takes_posts = _is_among(identity.address, posts_to) or _is_rewritten(identity, headers, list_id)
    list_address = takes_posts or _is_among(identity.address, _mailto(headers, b"list-unsubscribe"))
    service = may_be_proven and not (shared or list_address) and _is_service(identity, user)
    # A service's notices are no list.
    is_list = identity.list_owner and not (service and identity.list_owner == identity.author)
    newsletter = _is_newsletter(headers, user)
    return Traits(
        owner=owner,
        address=address,
        origin=PROVEN if proven else network or _network(analysis.facts.client),
        network=network,
        own_domain=identity.has_own_domain,
        refuted=identity.proof == "refuted",
        bands=() if templated else _bands_of(analysis.word_hashes[0]),
        parents=_message_ids(headers.get(b"references", b"") + headers.get(b"in-reply-to", b"")),
        customer=digest(name) if shared else b"",
        checked=identity.proof != "unchecked",
        original=may_be_proven and is_under_own_name(analysis),
        message_id=own_id(headers),
        guest=person(identity.service) if invites and identity.service else None,
        returned=(*person(returned.sender), own_id(returned.headers)) if returned else None,
        undecided=undecided,
        company=not identity.is_free_mailbox,
        service=service,
        newsletter=newsletter,
        stream=digest(b"%d %b %b" % (newsletter, list_id, name.encode())),
        mailing_list=_list_of(identity.list_owner, posts_to, list_id) if is_list else None,
        list_address=list_address,
        mail_merge=list_address and not takes_posts,
        no_reply=bool(_NO_REPLY.match(user)),
    )


def _is_service(identity: Identity, user: str) -> bool:
    """Whether people know its domain, or it is a program at a domain that bans forgery."""
    if world.is_established(identity.domain):
        return True
    guarded = identity.facts.enforced or identity.proof == "unchecked"
    is_program = bool(_NOTICES.match(user) or _NO_REPLY.match(user))
    return is_program and guarded and not identity.is_free_mailbox


def _is_newsletter(headers: Mapping[bytes, bytes], user: str) -> bool:
    if b"list-unsubscribe" not in headers or not headers.keys().isdisjoint(_CONVERSATION):
        return False
    return not _NOTICES.match(user)


def _mailto(headers: Mapping[bytes, bytes], field: bytes) -> tuple[str, ...]:
    return _addresses_in(headers[field][:MAX_LIST_BYTES]) if field in headers else ()


@lru_cache(maxsize=256)
def _addresses_in(links: bytes) -> tuple[str, ...]:
    return tuple(address for link in _MAILTO.findall(links) for address in header.addresses(link))


def _list_id(headers: Mapping[bytes, bytes]) -> bytes:
    value = headers[b"list-id"][:MAX_LIST_BYTES].lower()
    return found[1] if (found := _LIST_ID.search(value)) else value


def _is_among(address: str, addresses: Sequence[str]) -> bool:
    return bool(addresses) and person(address) in map(person, addresses)


def _is_rewritten(identity: Identity, headers: Mapping[bytes, bytes], list_id: bytes) -> bool:
    """Whether a list has put its own address in From, though it may not say where to post."""
    if not identity.list_owner or identity.list_owner != identity.author:
        return False
    as_id = identity.address.replace("@", ".").encode(errors="replace")
    return as_id == list_id or bool(_VIA.search(headers.get(b"from", b"")))


def _list_of(owner: str, posts_to: Sequence[str], list_id: bytes) -> Person | None:
    """The digests of a list's own address, or else of its domain and its id."""
    for address in posts_to:
        if owner_of(address) == owner:
            return person(address)
    return (digest(owner), digest(list_id)) if list_id else None


def _bands_of(word_hashes: bytes) -> tuple[bytes, ...]:
    """The bands of a text's sketch, some of which near copies share."""
    if len(word_hashes) <= 8 * MIN_WORDS:  # Each word has a hash, and so has each pair.
        return ()
    return _bands(hashing.sketch(word_hashes, BANDS * BAND_BYTES // 4))

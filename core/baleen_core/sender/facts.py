"""What the site knew of a message when it arrived, apart from what its sender wrote.

The daemon gathers the facts and records them with its verdict. For mail without that record,
`from_header` gives what the stored header shows. It shows no authentication: nothing tells the
site's own Authentication-Results from a sender's once the message is stored.
"""

from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from baleen_core.message import Message, header, route
from baleen_core.sender.listing import Listing

UNKNOWN = "temperror"  # DNS gave no usable answer in time


class Check(NamedTuple):
    method: Literal["spf", "dkim", "dmarc"]
    domain: str
    result: str  # as RFC 8601 names it


# What a user's own act decides, whatever the score.
Ruling = Literal["", "rescued", "reply", "reported", "campaign"]


class Recollection(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """What memory held. History counts the days with mail that passed, or was clear spam."""

    ruling: Ruling = ""
    mature: bool = False  # it has seen enough mail for a stranger to stand out
    address_good: int = 0
    address_bad: int = 0
    domain_good: int = 0
    domain_bad: int = 0
    network_good: int = 0
    network_bad: int = 0
    written_to: bool = False
    proven: bool = False
    thread: bool = False  # it answers a message from this site
    met: bool = False  # it has an entry for this sender, though its history may count nothing yet
    # A user sent this very message lately, or sent this invitation to the guest who passes it on.
    returning: bool = False
    own_bounce: bool = False  # it is a bounce, and a user sent the message that it encloses
    report_points: float = 0.0  # what people's reports add to the score, short of a ruling


class Facts(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """The ledger stores these by name, so a field may be added but never changes its meaning."""

    client: str = ""  # its IP address, if it has one
    client_name: str = ""  # its host name, where the mail server confirmed one
    helo: str = ""
    authenticated: bool = False  # the client logged in
    internal: bool = False  # the client is in `internal_networks`
    sender: str = ""
    recipients: tuple[str, ...] = ()
    received: int = 0  # how many Received fields the message came with; delivery adds more above
    checks: tuple[Check, ...] = ()  # empty unless the daemon verified the sender
    policy: str = ""  # what DMARC asks for a failure: "none", "quarantine", "reject", or no record
    listings: tuple[Listing, ...] = ()  # what the site's DNS lists said, each kind once
    memory: Recollection | None = None  # None where memory is off or away
    # Those of the setting `local_domains` that the message names. None if that is not set.
    local_domains: tuple[str, ...] | None = None
    # Whoever carried it may write in the site's name: SPF, `allow` or `internal_networks` says so.
    authorised: bool = False
    name_unstated: bool = False  # The Received field is of a kind that never names the client.
    # It fails DMARC only by the newer standards, so the domain's policy isn't held against it.
    waived: bool = False
    # Names that passed under the author's registered domain, but which DMARC's `psd=` sets apart.
    outsiders: tuple[str, ...] = ()
    # Domains whose signatures hold but may not count: made with SHA-1, or a key in test mode.
    void_signers: tuple[str, ...] = ()

    @property
    def looked_up(self) -> bool:
        """Whether DNS told anything."""
        return bool(self.checks or self.listings)

    @property
    def enforced(self) -> bool:
        """Whether the From domain asks that mail which fails DMARC be kept out."""
        return self.policy in ("quarantine", "reject")

    def earlier_hops(self, message: Message) -> list[bytes]:
        """The Received fields that the client handed over, newest first."""
        return message.received[-self.received :] if self.received else []


def from_header(received: list[bytes]) -> Facts:
    """The facts that these Received fields give of the last client from outside."""
    for at, value in enumerate(received, start=1):
        if hop := route.outside_hop(value):
            return Facts(
                hop.address,
                hop.name,
                hop.helo,
                hop.authenticated,
                received=len(received) - at,
                name_unstated=hop.name_unstated,
            )
    return Facts()


def as_stored(message: Message) -> Facts:
    """The facts that a stored message shows, with the envelope sender that delivery wrote down."""
    paths = (value for name, value in message.fields if name == b"return-path")
    senders = header.addresses(next(paths, b""))
    return replace(from_header(message.received), sender=senders[0] if senders else "")


def at_border(facts: Facts, message: Message) -> Facts:
    """The facts of the hop that came from outside, which a fetcher or a relay only passed on."""
    return facts if route.is_public(facts.client) else from_header(facts.earlier_hops(message))

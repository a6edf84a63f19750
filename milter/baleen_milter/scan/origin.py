"""Where a message came from: its client or, behind a listed forwarder, the hop before that.

Only a listed forwarder's Received fields are believed. Any other client may have invented its own.
"""

import ipaddress
import re
from typing import NamedTuple

from msgspec.structs import replace

from baleen_core.message import Message, route
from baleen_core.sender.domains import owner_of
from baleen_core.sender.facts import Facts, at_border, from_header
from baleen_core.settings.matching import Networks
from baleen_milter.scan.envelope import Envelope

MAX_FORWARDERS = 10  # in a row

# SRS0=hash=time=domain=user@forwarder, SRS1=hash=forwarder==hash=time=domain=user@next, and
# Microsoft's owner+SRS=hash=time=domain=user@forwarder.
_REWRITTEN = re.compile(
    r"(?:srs0|srs1[=+-][^=]*=[^=]*=|[^=+]*\+srs)[=+-][^=]*=[^=]*=([^=@]+)=(.+)@[^@]+"
)
_FETCHED = re.compile(rb"\swith\s+(?:pop|imap)", re.IGNORECASE)


class Origin(NamedTuple):
    """Where a message came from.

    `outside`: the client of `facts` is a stranger's mail server, for SPF and lists to judge.
    `certain`: it is known to be the one that the sender used, so that a failure means something.
    """

    facts: Facts
    outside: bool
    certain: bool


class Border:
    """Which clients are the site's own, and which pass mail on for it."""

    def __init__(self, internal: Networks, forwarders: Networks) -> None:
        self._internal = internal
        self._forwarders = forwarders

    def is_direct(self, envelope: Envelope) -> bool:
        """Whether the client is an outside server, and not a user or a forwarder."""
        client = envelope.client
        return not (envelope.authenticated or client in self._forwarders or self.is_inside(client))

    def facts(self, envelope: Envelope, message: Message) -> Facts:
        """The facts of the SMTP session or, behind a forwarder, of the hop before it."""
        facts = Facts(
            client=envelope.client,
            client_name=envelope.client_name,
            helo=envelope.helo,
            authenticated=envelope.authenticated,
            internal=envelope.client in self._internal,
            sender=envelope.sender,
            recipients=tuple(envelope.recipients),
            received=len(message.received),
        )
        if envelope.client not in self._forwarders or envelope.authenticated:
            return facts
        hop = self._hop_before(facts, message)
        if hop is None:  # The message started there.
            return facts
        rewritten = _REWRITTEN.fullmatch(facts.sender)
        sender = f"{rewritten[2]}@{rewritten[1]}" if rewritten else facts.sender
        internal = hop.client in self._internal
        return replace(hop, internal=internal, sender=sender, recipients=facts.recipients)

    def origin(self, facts: Facts, envelope: Envelope, message: Message) -> Origin:
        """Say whether the client in `facts` is outside, and is surely the sender's own."""
        outside = not (facts.authenticated or self.is_inside(facts.client))
        if facts.client == envelope.client and envelope.client not in self._forwarders:
            return Origin(facts, outside, outside)
        # A mail provider's own servers stand between the sender and a fetcher, and some forwarders
        # put a sender of their own on what they pass on.
        fetched = any(map(_FETCHED.search, message.received[: -facts.received or None][:2]))
        theirs = {owner_of(name) for name in (envelope.client_name, envelope.helo) if "." in name}
        theirs.difference_update(map(owner_of, envelope.recipients))  # A backup MX changes none.
        changed = "+caf_=" in facts.sender or owner_of(facts.sender) in theirs
        changed = changed or facts.client in self._forwarders
        return Origin(facts, outside, outside and not (fetched or changed))

    def is_relayed_from_inside(self, facts: Facts, message: Message) -> bool:
        """Whether a private relay passed it on from one of the site's public addresses."""
        client = at_border(facts, message).client
        return client != facts.client and client in self._internal

    def is_inside(self, client: str) -> bool:
        """Whether a client has a private address, or one of `internal_networks`."""
        return not route.is_public(client) or client in self._internal

    def _hop_before(self, facts: Facts, message: Message) -> Facts | None:
        """The first hop that is no forwarder, or None if the Received fields name none."""
        for _ in range(MAX_FORWARDERS):
            facts = from_header(facts.earlier_hops(message))
            try:
                ipaddress.ip_address(facts.client)
            except ValueError:
                return None
            if facts.authenticated or facts.client not in self._forwarders:
                return facts
        return None

"""Matching addresses and clients against the lists in the settings.

A look-up takes the same time however long the list is.
"""

import ipaddress
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from baleen_core.sender.domains import domain_of
from baleen_core.settings.listings import Listing

END_SENDERS = 10  # If From has very many addresses, only so many at each end are looked up.


class Networks:
    """A set of IPv4 and IPv6 networks."""

    def __init__(self, networks: Iterable[str]) -> None:
        self._prefixes: dict[tuple[int, int], set[int]] = {}
        for network in map(ipaddress.ip_network, networks):
            host_bits = network.max_prefixlen - network.prefixlen
            prefixes = self._prefixes.setdefault((network.version, host_bits), set())
            prefixes.add(int(network.network_address) >> host_bits)

    def __contains__(self, client: str) -> bool:
        return self.host_bits(client) is not None

    def host_bits(self, client: str) -> int | None:
        """The size of the narrowest network that holds the client, or None."""
        if not self._prefixes or not client:
            return None
        family, number = _numbered(client)
        holding = (
            bits
            for (version, bits), prefixes in self._prefixes.items()
            if version == family and number >> bits in prefixes
        )
        return min(holding, default=None)


@lru_cache(maxsize=1024)
def _numbered(client: str) -> tuple[int, int]:
    """The IP version and the address. A Received field may name something that has neither."""
    try:
        address = ipaddress.ip_address(client)
    except ValueError:
        return 0, 0
    address = getattr(address, "ipv4_mapped", None) or address
    return address.version, int(address)


def spellings(entries: Iterable[str]) -> frozenset[str]:
    """List entries in lower case, with each domain as `domain_of` gives it."""
    parts = (entry.lower().rpartition("@") for entry in entries)
    return frozenset(user + at + domain_of(domain) for user, at, domain in parts)


def names_for(address: str) -> Iterator[str]:
    """The list entries that cover an address, the most specific first."""
    local, at, domain = address.rpartition("@")
    if not at:
        return
    domain = domain_of(domain)
    yield f"{local}@{domain}"
    if "+" in local:
        yield f"{local.partition('+')[0]}@{domain}"
    labels = domain.split(".")
    for start in range(len(labels)):
        yield ".".join(labels[start:])


class Match(NamedTuple):
    """An entry that applies. Of two, the more specific one is the greater."""

    is_sender: bool
    is_address: bool
    narrowness: int


@lru_cache(maxsize=8)  # Each recipient's lists are asked about the same few.
def _covering(addresses: tuple[str, ...]) -> dict[str, Match]:
    """The list entries that would cover these addresses, each with how specific it is.

    A wildcard counts as a little narrower than its domain.
    """
    found = {}
    for address in addresses:
        wildcard = "*@"
        for name in names_for(address):
            found[name] = Match(True, "@" in name, 2 * len(name))
            if "@" not in name:
                found[wildcard + name] = Match(True, False, 2 * len(name) + 1)
                wildcard = "*."
    return found


class Entries:
    """An allow list or a block list, ready for look-ups."""

    def __init__(self, listing: Listing) -> None:
        self._senders = spellings(listing.senders)
        self._networks = Networks(listing.networks)

    def best_match(self, senders: Sequence[str], clients: Iterable[str]) -> Match | None:
        """The most specific entry for any of these sender addresses, or else for a client."""
        if self._senders:
            names = _covering((*senders[:END_SENDERS], *senders[END_SENDERS:][-END_SENDERS:]))
            if listed := self._senders.intersection(names):
                return max(names[name] for name in listed)
        sizes = (bits for bits in map(self._networks.host_bits, clients) if bits is not None)
        return max((Match(False, False, -bits) for bits in sizes), default=None)

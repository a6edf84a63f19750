"""SPF (RFC 7208), evaluated by pyspf on our resolver and within limits of our own."""

import ipaddress
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import spf

from baleen_core.sender.domains import domain_of
from baleen_core.sender.facts import Check
from baleen_milter.scan.lookups.resolver import Records

# The sender writes the records, and pyspf's time grows faster than their length.
MAX_LOOKUPS = 50
MAX_RECORDS = 1000
MAX_POLICY_BYTES = 12_000
MAX_TERM_BYTES = 300

Lookup = Callable[[str, str], Records | None]


def domain_checked(sender: str, helo: str) -> str:
    """The domain that SPF is checked for. A bounce has no sender, so its HELO stands in."""
    return domain_of(sender or helo)


def check(client: str, sender: str, helo: str, lookup: Lookup) -> Check:
    domain = domain_checked(sender, helo)
    if "." not in domain or domain.endswith("]") or (sender and "@" not in sender):
        return Check("spf", domain, "none")
    user = sender.rpartition("@")[0][:64] or "postmaster"
    return Check("spf", domain, _Query(client, f"{user}@{domain}", helo, lookup).check()[0])


class _Query(spf.query):  # type: ignore[misc]
    def __init__(self, client: str, sender: str, helo: str, lookup: Lookup) -> None:
        super().__init__(client, sender, helo)
        self.o = self.d = sender.rpartition("@")[2]  # pyspf would cut at the first "@".
        self._lookup = lookup
        self._asked = self._records = self._bytes = 0
        self._hosts: set[str] = set()

    def get_explanation(self, spec: str) -> None:
        """Skip the `exp=` text. Nobody is shown it, so it isn't worth a lookup."""

    def validate_mechanism(self, mech: str) -> Any:
        """Parse a mechanism, with a cache for networks.

        Large providers' addresses are most of the work, and the same for every message.
        """
        is_address = mech.startswith(("ip4:", "ip6:"))
        return _address_term(mech) if is_address else super().validate_mechanism(mech)

    def cidrmatch(self, ipaddrs: list[str], n: int) -> bool:
        try:
            for address in ipaddrs:
                version, mask, start = _network(address, n)
                if int(self.ipaddr) & mask == start and version == self.ipaddr.version:
                    return True
        except ValueError as error:
            raise spf.PermError("not an address") from error
        return False

    def dns(self, name: str, qtype: str, ignore_void: bool = False) -> list[Any]:
        self._asked += 1
        if self._asked > MAX_LOOKUPS:
            raise spf.PermError("too many lookups")
        records = self._lookup(name, qtype)
        if records is None:
            raise spf.TempError("no answer")
        # Void lookups count by term: three mail hosts without IPv6 are no error.
        self.void_lookups += not (records or ignore_void or name in self._hosts)
        self._records += len(records)
        if self.void_lookups > spf.MAX_VOID_LOOKUPS or self._records > MAX_RECORDS:
            raise spf.PermError("too many void lookups or records")
        if qtype == "TXT":
            return [(self._bounded(text),) for text in records if spf.RE_SPF.match(text)]
        if qtype in ("MX", "PTR"):
            self._hosts.update(records)
        return [(0, host) for host in records] if qtype == "MX" else list(records)

    def _bounded(self, policy: bytes) -> bytes:
        self._bytes += len(policy)
        if self._bytes > MAX_POLICY_BYTES or max(map(len, policy.split(b" "))) > MAX_TERM_BYTES:
            raise spf.PermError("too long")
        return policy


@lru_cache(maxsize=4096)
def _address_term(term: str) -> Any:
    return spf.query("", "", "").validate_mechanism(term)


@lru_cache(maxsize=4096)
def _network(address: str, bits: int) -> tuple[int, int, int]:
    """A network's IP version, mask and first address."""
    network = ipaddress.ip_network((address, bits), strict=False)
    return network.version, int(network.netmask), int(network.network_address)

"""The entries of `dns.lists`: what each kind of list is asked about, and what its answers mean.

An entry is the name of a well-known list, a zone, or KIND:ZONE. `parse` raises `ValueError`.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from baleen_core.sender.facts import Listing

MAX_LISTS = 16

_ZONE = re.compile(r"(?:[a-z0-9_-]{1,63}\.){1,8}[a-z][a-z0-9-]{0,62}")
_ACCESS_KEY = re.compile(r"[a-z0-9]{20,}")


class Kind(NamedTuple):
    """`client` and `link` read the last two numbers of an answer, for lists that are asked."""

    client: Callable[[int, int], Listing | None] | None = None
    link: Callable[[int, int], Listing | None] | None = None
    zone: str = ""
    test_domains: tuple[str, ...] = ("test", "2.0.0.127")  # It must list one. RFC 5782, 5.
    by_host: bool = False  # It is asked about a link's host, and not its registered domain.


class DnsList(NamedTuple):
    label: str  # Fit to be shown: some zones hold an access key.
    zone: str
    kind: Kind


def _zen(group: int, code: int) -> Listing | None:
    if group == 0 and code in (10, 11):
        return "range"
    return "client" if group == 0 and code in (2, 3, 4, 5, 6, 7, 9) else None


def _dbl(group: int, code: int) -> Listing | None:
    if group == 1 and 102 <= code <= 106:
        return "abused"
    return "link" if group == 1 and code in (2, 4, 5, 6) else None


KINDS = {
    "spamhaus-zen": Kind(client=_zen, zone="zen.spamhaus.org"),
    "spamhaus-dbl": Kind(link=_dbl, zone="dbl.spamhaus.org", test_domains=("test", "dbltest.com")),
    "surbl": Kind(
        link=lambda _, bits: "link" if bits & (8 | 16 | 64 | 128) else None,
        zone="multi.surbl.org",
        test_domains=("test", "test.surbl.org", "2.0.0.127"),
        by_host=True,
    ),
    "uribl": Kind(
        link=lambda _, bits: "link" if bits & 2 else None,
        zone="multi.uribl.com",
        test_domains=("test", "test.uribl.com", "2.0.0.127"),
    ),
    # Level 0 is for servers that send spam among their wanted mail.
    "dnswl": Kind(
        client=lambda _, trust: "trusted" if 1 <= trust <= 3 else None, zone="list.dnswl.org"
    ),
    "clients": Kind(client=lambda *_: "client"),
    "links": Kind(link=lambda *_: "link"),
    "trusted": Kind(client=lambda *_: "trusted"),
}
# Its test points show which of the two it knows about.
_ANY_BLOCK_LIST = Kind(KINDS["clients"].client, KINDS["links"].link, test_domains=("test",))
_ENDINGS = {kind.zone: name for name, kind in KINDS.items() if kind.zone} | {
    "zen.dq.spamhaus.net": "spamhaus-zen",
    "dbl.dq.spamhaus.net": "spamhaus-dbl",
    "dnswl.org": "dnswl",
}


def parse(entry: str) -> DnsList:
    name, _, zone = entry.lower().removesuffix(".").rpartition(":")
    if not name and zone in KINDS:
        name, zone = zone, KINDS[zone].zone
    if not _ZONE.fullmatch(zone) or (name and name not in KINDS):
        known = ", ".join(name for name, kind in KINDS.items() if kind.zone)
        raise ValueError(
            f"`lists`: {entry!r} is none of {known}, ZONE, clients:ZONE, links:ZONE, trusted:ZONE"
        )
    # A well-known zone keeps its own codes however it is named, or weak listings would count.
    known_as = (known for end, known in _ENDINGS.items() if f".{zone}".endswith(f".{end}"))
    kind = KINDS.get(next(known_as, name), _ANY_BLOCK_LIST)
    return DnsList(_ACCESS_KEY.sub("KEY", zone), zone, kind)

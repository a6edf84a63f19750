"""The entries of `dns.lists`: what each kind of list is asked about, and what its answers mean.

An entry is the name of a well-known list, a zone, or KIND:ZONE. As in Postfix, it may end in the
answers that count, such as =127.0.0.[2..11]. A zone may hold an access key, so no error quotes it.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from baleen_core.sender.listing import Listing

MAX_LISTS = 16
MAX_ZONE = 180  # It leaves room for an IPv6 address in a name.

_ZONE = re.compile(r"(?:[a-z0-9_-]{1,63}\.){1,8}[a-z][a-z0-9-]{0,62}")
# Any long label, and whatever stands where Spamhaus's Data Query Service has its key.
_ACCESS_KEY = re.compile(r"^.+(?=\.[^.]+\.dq\.spamhaus\.net$)|[\w-]{20,}")
_RANGE = r"[0-9]{1,3}(?:\.\.[0-9]{1,3})?"
_NUMBERS = rf"([0-9]{{1,3}}|\[{_RANGE}(?:;{_RANGE})*\])"
_CODES = re.compile(r"\.".join([_NUMBERS] * 4))

# Reads the last two numbers of an answer.
Meaning = Callable[[int, int], Listing | None]


class Kind(NamedTuple):
    """A kind of DNS list. `client` and `link` read its answers, or are None if it has none."""

    client: Meaning | None = None
    link: Meaning | None = None
    zone: str = ""
    test_domains: tuple[str, ...] = ("test", "2.0.0.127")  # It must list one. RFC 5782, 5.
    takes_hosts: bool = False  # It is asked about a link's host, as well as its registered domain.
    refusal: re.Pattern[str] = re.compile("")  # its own answer for a refused query
    has_unknown_codes: bool = False


class DnsList(NamedTuple):
    """One entry of `dns.lists`."""

    label: str  # Fit to be shown: some zones hold an access key.
    zone: str
    kind: Kind
    codes: tuple[frozenset[int], ...] = ()  # What each number of an answer must be, if it is said.
    has_key: bool = False

    def takes(self, address: str) -> bool:
        """Whether an answer is among the entry's `codes`."""
        numbers = zip(address.split("."), self.codes, strict=True)
        return all(int(number) in allowed for number, allowed in numbers)


def _zen(group: int, code: int) -> Listing | None:
    """Read the codes of Spamhaus's ZEN."""
    if group == 0 and code in (10, 11):
        return "range"
    return "client" if group == 0 and code in (2, 3, 4, 5, 6, 7, 9, 30) else None


def _dbl(group: int, code: int) -> Listing | None:
    """Read the codes of Spamhaus's DBL."""
    if group == 1 and 102 <= code <= 106:
        return "abused"
    return "link" if group == 1 and code in (2, 4, 5, 6) else None


def _hostkarma(group: int, code: int) -> Listing | None:
    """Read Hostkarma's white and black codes. The others are for servers with wanted mail."""
    meanings: dict[int, Listing] = {1: "trusted", 2: "client"}
    return None if group else meanings.get(code)


def _mailspike(_: int, code: int) -> Listing | None:
    """Read Mailspike's codes, which run from the worst reputation at 10 to the best at 20."""
    return "client" if code in (2, 10, 11, 12) else "trusted" if code in (18, 19, 20) else None


_BLOCKED = re.compile(r"127\.0\.0\.1")
KINDS = {
    "spamhaus-zen": Kind(client=_zen, zone="zen.spamhaus.org"),
    "spamhaus-dbl": Kind(
        link=_dbl, zone="dbl.spamhaus.org", test_domains=("test", "dbltest.com"), takes_hosts=True
    ),
    "surbl": Kind(
        link=lambda _, bits: "link" if bits & (8 | 16 | 64 | 128) else None,
        zone="multi.surbl.org",
        test_domains=("test", "test.surbl.org", "2.0.0.127"),
        takes_hosts=True,
        refusal=_BLOCKED,
    ),
    "uribl": Kind(
        link=lambda _, bits: "link" if bits & 2 else None,
        zone="multi.uribl.com",
        test_domains=("test", "test.uribl.com", "2.0.0.127"),
        refusal=_BLOCKED,
    ),
    # Level 0 is for servers that send spam among their wanted mail. Category 10 is special cases.
    "dnswl": Kind(
        client=lambda category, trust: "trusted" if category != 10 and 1 <= trust <= 3 else None,
        zone="list.dnswl.org",
    ),
    "clients": Kind(client=lambda *_: "client", has_unknown_codes=True),
    "links": Kind(link=lambda *_: "link", has_unknown_codes=True),
    "hosts": Kind(link=lambda *_: "link", takes_hosts=True, has_unknown_codes=True),
    "trusted": Kind(client=lambda *_: "trusted"),
}
# Its test points show which of the two it knows about.
_ANY_BLOCK_LIST = KINDS["clients"]._replace(link=KINDS["links"].link, test_domains=("test",))
_ENDINGS = {
    **{kind.zone: kind for kind in KINDS.values() if kind.zone},
    **{
        f"{part}.{service}": KINDS["spamhaus-zen"]
        for part in ("zen", "sbl", "xbl", "sbl-xbl", "pbl")
        for service in ("spamhaus.org", "dq.spamhaus.net")
    },
    "dbl.dq.spamhaus.net": KINDS["spamhaus-dbl"],
    "dnswl.org": KINDS["dnswl"],
    "hostkarma.junkemailfilter.com": Kind(client=_hostkarma),
    "mailspike.net": Kind(client=_mailspike),
}


def parse(entry: str) -> DnsList:
    """Read an entry of `dns.lists`.

    Raises `ValueError`, whose text is to follow words such as "entry 2".
    """
    if "*" in entry:
        raise ValueError("has a weight. Leave it out, and write trusted:ZONE for a negative one")
    named, equals, codes = entry.lower().strip().partition("=")
    name, _, zone = named.removesuffix(".").rpartition(":")
    if not name and zone in KINDS:
        name, zone = zone, KINDS[zone].zone
    if not _ZONE.fullmatch(zone) or len(zone) > MAX_ZONE or (name and name not in KINDS):
        forms = ", ".join(name if kind.zone else f"{name}:ZONE" for name, kind in KINDS.items())
        raise ValueError(f"is none of {forms}, ZONE")
    # A well-known zone keeps its own codes however it is named, or weak listings would count.
    known = (kind for end, kind in _ENDINGS.items() if f".{zone}".endswith(f".{end}"))
    kind = next(known, KINDS.get(name, _ANY_BLOCK_LIST))
    shown = without_keys(zone)
    return DnsList(
        shown + equals + codes, zone, kind, _codes(codes) if equals else (), shown != zone
    )


def without_keys(text: str) -> str:
    return _ACCESS_KEY.sub("KEY", text)


def _codes(text: str) -> tuple[frozenset[int], ...]:
    match = _CODES.fullmatch(text)
    codes = tuple(map(_numbers, match.groups())) if match else ()
    if not (codes and all(codes) and 127 in codes[0]):
        raise ValueError("must end in answers such as =127.0.0.2 or =127.0.0.[2..7;9]")
    return codes


def _numbers(text: str) -> frozenset[int]:
    """The numbers that 2 or [2..7;9] stands for, or none if it has a mistake."""
    numbers: set[int] = set()
    for span in text.strip("[]").split(";"):
        first, last = int(span.partition("..")[0]), int(span.rpartition("..")[2])
        if not first <= last <= 255:
            return frozenset()
        numbers.update(range(first, last + 1))
    return frozenset(numbers)

"""What the world knows of a domain, from a table that ships with Baleen. No lookup leaves the host.

The table is a sorted array of 64-bit numbers, one for each name. The low bits say what the name is
known as, and the rest are a hash of it. `models/domains.py` writes it from public lists.
"""

import mmap
from bisect import bisect_left
from enum import IntFlag
from functools import cache, lru_cache
from hashlib import blake2b
from pathlib import Path

from baleen_core.sender import providers
from baleen_core.sender.domains import owner_of

TABLE = Path(__file__).with_name("domains.table")
KIND_BITS = 5
MAX_LABELS = 5  # No listed host has more.


class Known(IntFlag):
    VISITED = 1  # among the million sites that people visit most, or a bank or a university
    FREE_MAIL = 2
    FREE_HOSTING = 4  # Anyone can publish a page or a file there.
    SHORTENER = 8
    ABUSED_ENDING = 16


def hashed(name: str) -> int:
    """The name's number in the table, with its low bits clear."""
    digest = blake2b(name.encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest) >> KIND_BITS << KIND_BITS


@cache
def entries() -> memoryview:
    """Map the table, so that all processes share one copy. The file is little-endian."""
    with TABLE.open("rb") as file:
        return memoryview(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)).cast("Q")


@lru_cache(maxsize=8192)
def _listed(name: str) -> int:
    table, wanted = entries(), hashed(name)
    at = bisect_left(table, wanted)
    kinds = table[at] - wanted if at < len(table) else -1
    return kinds if 0 <= kinds < 1 << KIND_BITS else 0


@lru_cache(maxsize=4096)
def known_as(host: str) -> Known:
    """What a host is known as. It inherits from the domains above it, except for being visited.

    That belongs to its registered domain alone, and not to a host that anyone can publish on.
    """
    labels, kinds = host.split(".")[-MAX_LABELS:], 0
    for start in range(len(labels)):
        kinds |= _listed(".".join(labels[start:]))
    kinds &= ~Known.VISITED.value
    if not kinds & (Known.FREE_HOSTING | Known.SHORTENER):
        kinds |= _listed(owner_of(host)) & Known.VISITED
    return Known(kinds)


@lru_cache(maxsize=1024)
def is_free_provider(domain: str) -> bool:
    """Whether anyone can have an address in this domain, so that it vouches for nobody."""
    return not providers.is_own(domain) or bool(_listed(owner_of(domain)) & Known.FREE_MAIL)


@lru_cache(maxsize=1024)
def is_established(domain: str) -> bool:
    """Whether a sender's domain is its own, and one that people know."""
    owner = owner_of(domain)
    return bool(_listed(owner) & Known.VISITED) and not is_free_provider(domain)

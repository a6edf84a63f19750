"""The names by which a verdict can be found: its client, its Message-ID, and the message itself.

A name becomes a digest, and in the ledger a keyed number.
Release 0.2.0 stored the `names_of` each address so too. Those are now in `search_bits`.
"""

from collections.abc import Iterable, Sequence
from hashlib import blake2s

from baleen_core.sender.spelling import domain_of

DIGEST_BYTES = 8
MAX_LABELS = 6  # A longer domain is found by its whole name, or by this much of its end.


def normal(name: str) -> str:
    """One spelling of an address or a domain: in lower case, unquoted, and in its xn-- form."""
    user, at, domain = name.rpartition("@")
    return user.lower().replace('"', "") + at + domain_of(domain)


def digest(name: str) -> bytes:
    """The search key of a name, however it is spelled."""
    return _digest(normal(name))


def _digest(name: str) -> bytes:
    return blake2s(name.encode(errors="replace"), digest_size=DIGEST_BYTES).digest()


def of_message(body_digest: bytes, authors: Sequence[str]) -> bytes:
    """The search key that finds a message without an id, such as a copy of rejected mail."""
    return _digest(" ".join([body_digest.hex(), *authors]))


def names_of(address: str) -> set[str]:
    """The names that find an address: with and without its +detail, and each domain above it."""
    address = normal(address)
    user, at, domain = address.rpartition("@")
    if not at:
        return {address} if address else set()
    labels = domain.split(".")
    above = [".".join(labels[-n:]) for n in range(2, min(len(labels), MAX_LABELS + 1))]
    return {address, f"{user.partition('+')[0]}@{domain}", domain, *above}


def mailbox_of(address: str) -> str:
    """The `normal` spelling of an address, without any +detail."""
    user, at, domain = normal(address).rpartition("@")
    return user.partition("+")[0] + at + domain


def covers(names: frozenset[str], addresses: Iterable[str]) -> bool:
    """Tell whether any of these names, each `normal`, finds any of these addresses."""
    return any(not names.isdisjoint(names_of(address)) for address in addresses)


def number(key: bytes, name_digest: bytes) -> int:
    """The form of a name that may be stored."""
    keyed = blake2s(name_digest, key=key, digest_size=DIGEST_BYTES, person=b"names")
    return int.from_bytes(keyed.digest(), signed=True)

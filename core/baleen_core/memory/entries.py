"""The form of memory's entries, and of their keys. Stored tables hold both, so neither changes."""

from operator import attrgetter
from typing import NamedTuple, Protocol

from baleen_core.days import DAY_SECONDS
from baleen_core.memory.traits import PROVEN, Traits, as_proven

# The domain and the address that an entry is about, by which it can be forgotten; then its kind.
Key = tuple[bytes, bytes, bytes]

MAX_COUNT = 255  # of a count
MAX_RECIPIENTS = 50
EVERYONE = b"*"  # in place of a user's address
SEEDED: Key = (b"", b"", b"seeded")  # from stored mail, last on this day
# When the table is full these kinds go first, so that a flood of senders can't push out a report.
EVICTED_FIRST = (b"seen", b"network", b"sent")

_TICKS = 60_000  # in a minute


class Entry(NamedTuple):
    """Two counts and a day. What they count depends on the kind of key."""

    good: int = 0
    bad: int = 0
    day: int = 0  # since 1970, of the last change


NOTHING = Entry()


class Store(Protocol):
    """Memory's entries by key. One that is unknown, or has expired, is NOTHING."""

    def __getitem__(self, key: Key, /) -> Entry: ...
    def __setitem__(self, key: Key, entry: Entry, /) -> None: ...


class Scratch(dict[Key, Entry]):
    """A store that lasts as long as one training or replay."""

    def __missing__(self, key: Key) -> Entry:
        return NOTHING


def sender_key(traits: Traits, kind: bytes) -> Key:
    """The key of an entry about this address, as proven or as sent from this network."""
    return traits.owner, traits.address, kind + b" " + traits.origin + traits.customer


def sender_keys(traits: Traits, kind: bytes) -> list[Key]:
    """The keys for a report about this sender.

    Its mail may be proven one day, and go unchecked the next. On one network, those are the same.
    """
    if not traits.address:
        return []
    if not traits.network or (traits.checked and traits.origin != PROVEN):
        return [sender_key(traits, kind)]
    unchecked = kind + b" unchecked " + traits.network + traits.customer
    return [sender_key(traits, kind), (traits.owner, traits.address, unchecked)]


def once_proven(traits: Traits, kind: bytes) -> list[Key]:
    """The key by which a rescue of unproven mail still holds when its sender begins to sign."""
    if traits.origin == PROVEN or traits.refuted or not traits.address:
        return []
    return [sender_key(as_proven(traits), kind)]


def of_sender(store: Store, traits: Traits, kind: bytes) -> Entry:
    """The newest entry of this kind about the sender.

    What was said of its unproven mail holds once it is proven, but only if that was a rescue.
    """
    entries = [store[key] for key in sender_keys(traits, kind)]
    if traits.origin == PROVEN and traits.network:
        unproven = kind + b" " + traits.network + traits.customer
        if (entry := store[traits.owner, traits.address, unproven]).good:
            entries.append(entry._replace(bad=0))
    return max(entries, key=attrgetter("day"), default=NOTHING)


def store_time(store: Store, key: Key, moment: float) -> None:
    """Store the time of an event, unless a later one is stored. Events arrive out of order.

    The counts of two entries hold the minute of the day and the millisecond of that minute.
    """
    if moment <= stored_time(store, key):
        return
    day, seconds = divmod(moment, DAY_SECONDS)
    for part, count in zip(_time_keys(key), divmod(int(seconds * 1000), _TICKS), strict=True):
        store[part] = Entry(*divmod(count + 1, MAX_COUNT + 1), int(day))  # Two zeros mean no entry.


def stored_time(store: Store, key: Key) -> float:
    """The time that `store_time` stored, or 0."""
    minute, tick = (store[part] for part in _time_keys(key))
    minutes, ticks = (max(e.good * (MAX_COUNT + 1) + e.bad - 1, 0) for e in (minute, tick))
    return minute.day * DAY_SECONDS + (minutes * _TICKS + ticks) / 1000


def erase_time(store: Store, key: Key) -> None:
    """Erase the time that `store_time` stored under this key."""
    for part in _time_keys(key):
        store[part] = NOTHING


def _time_keys(key: Key) -> tuple[Key, Key]:
    return key, (key[0], key[1], key[2] + b" tick")

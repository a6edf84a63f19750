"""Memory on one host: a hash table in a file, which every worker maps and reads without a lock.

An entry is three keyed digests of four bytes (of its domain, its address and its whole key), two
counts and a day. The file doubles until it has its full size, and then new entries replace old.
Whoever writes holds `memory.lock`. A file that is damaged, or has another key, is no table.

The map is read-only. On a full copy-on-write file system, a write to it would raise SIGBUS, where
a write to the file raises OSError.
"""

import mmap
import os
import struct
import time
import weakref
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from hashlib import blake2s
from pathlib import Path
from typing import Literal, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from baleen_core.days import day_of
from baleen_core.files import write_atomically
from baleen_core.memory.entries import EVICTED_FIRST, NOTHING, Entry, Key
from baleen_core.settings.storage import MemorySettings

NAME, KEY_NAME = "memory", "memory.key"
SLOTS = 32
KEY_BYTES, ENTRY_BYTES = 12, 16
BUCKET_BYTES = SLOTS * ENTRY_BYTES  # The heading is as long as one.
FIRST_BUCKETS, BUCKETS_AT_ONCE = 256, 2048
# What keeps an entry from making room, in days: being a user's report, and each use.
LASTING_DAYS, USE_DAYS, MOST_USES = 400, 30, 6

VALUE = struct.Struct("<BBH")
ROW = np.dtype(
    [
        *((name, "<u4") for name in ("owner", "address", "whole")),
        *(("good", "u1"), ("bad", "u1"), ("day", "<u2")),
    ]
)
Rows = NDArray[np.void]
_TURN = struct.Struct("<Q")
_EMPTY = bytes(ENTRY_BYTES)


class Heading(msgspec.Struct, frozen=True):
    format: Literal[1]
    ledger: str
    key_check: bytes
    settings: MemorySettings  # The daemon's, for the commands to follow.


def today() -> int:
    return day_of(time.time()) & 0xFFFF


class Table:
    """The mapped file. `part` gives the keyed digest of a domain's or an address's digest."""

    def __init__(self, state_dir: Path) -> None:
        """Map the table. Raises OSError or ValueError if there is none."""
        self._path = state_dir / NAME
        secret = (state_dir / KEY_NAME).read_bytes()
        self._keyed = blake2s(key=secret, digest_size=4).copy
        self.part = lru_cache(maxsize=64)(self._digest)
        self._open()
        if self.heading.key_check != self._digest(b"check"):
            raise ValueError("it has another key")

    @classmethod
    def create(cls, state_dir: Path, ledger: str, secret: bytes, settings: MemorySettings) -> Self:
        check = blake2s(b"check", key=secret, digest_size=4).digest()
        heading = _packed(Heading(1, ledger, check, settings), 0)
        write_atomically(state_dir / KEY_NAME, secret)
        write_atomically(state_dir / NAME, heading + bytes(FIRST_BUCKETS * BUCKET_BYTES))
        return cls(state_dir)

    def _open(self) -> None:
        with self._path.open("r+b") as file:
            self._map = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
            self._descriptor = os.dup(file.fileno())
        weakref.finalize(self._map, os.close, self._descriptor)
        self._inode = os.fstat(self._descriptor).st_ino
        self._map.madvise(mmap.MADV_WILLNEED)
        self._buckets, rest = divmod(len(self._map) - BUCKET_BYTES, BUCKET_BYTES)
        if rest or self._buckets < 1:
            raise ValueError("it is cut short")
        self.heading = msgspec.json.decode(self._map[: BUCKET_BYTES - _TURN.size], type=Heading)
        self._days = self.heading.settings.days

    def is_current(self) -> bool:
        """Whether this is still the table's file. One that grew, or lost entries, is a new file."""
        try:
            return self._path.stat().st_ino == self._inode
        except OSError:
            return False

    @property
    def turn(self) -> int:
        """The last of the fleet's turns that was copied here, as `writer` describes."""
        return int(_TURN.unpack_from(self._map, BUCKET_BYTES - _TURN.size)[0])

    @turn.setter
    def turn(self, turn: int) -> None:
        os.pwrite(self._descriptor, _TURN.pack(turn), BUCKET_BYTES - _TURN.size)

    def _digest(self, data: bytes) -> bytes:
        state = self._keyed()
        state.update(data)
        return state.digest()

    def stored_key(self, key: Key) -> bytes:
        return self.part(key[0]) + self.part(key[1]) + self._whole(key).to_bytes(4, "little")

    def _whole(self, key: Key) -> int:
        """The digest of a whole key. Its lowest bit says whether the entry is a lasting one."""
        state = self._keyed()
        state.update(b"".join(key))
        return int.from_bytes(state.digest(), "little") & ~1 | (
            not key[2].startswith(EVICTED_FIRST)
        )

    def _bucket(self, whole: int) -> int:
        """Where in the file the bucket for this `_whole` digest starts."""
        return BUCKET_BYTES * (1 + (whole * self._buckets >> 32))

    def __getitem__(self, key: Key) -> Entry:
        """Look a key up. Most are unknown, which the last of their digests shows by itself."""
        whole = self._whole(key)
        start, last = self._bucket(whole), whole.to_bytes(4, "little")
        if self._map.find(last, start, start + BUCKET_BYTES) < 0:
            return NOTHING
        bucket = self._map[start : start + BUCKET_BYTES]  # A copy, which no writer can change.
        at = bucket.find(self.part(key[0]) + self.part(key[1]) + last)
        if at < 0:
            return NOTHING
        entry = Entry._make(VALUE.unpack_from(bucket, at + KEY_BYTES))
        return entry if today() - entry.day <= self._days else NOTHING

    def __setitem__(self, key: Key, entry: Entry) -> None:
        self.put(self.stored_key(key), entry)

    def put(self, stored: bytes, entry: Entry) -> None:
        """Store an entry, or remove it if it is NOTHING. A bucket has no gaps."""
        start = self._bucket(int.from_bytes(stored[8:], "little"))
        bucket = self._map[start : start + BUCKET_BYTES]
        used = -(-len(bucket.rstrip(b"\0")) // ENTRY_BYTES) * ENTRY_BYTES
        at = bucket.find(stored)
        if entry == NOTHING:
            if at >= 0:  # In one write, so that a failure leaves no entry there twice.
                last = used - ENTRY_BYTES
                rest = bucket[last:used] + bucket[at + ENTRY_BYTES : last] if at < last else b""
                os.pwrite(self._descriptor, rest + _EMPTY, start + at)
            return
        if at < 0 and used == BUCKET_BYTES and self._buckets < _most_buckets(self.heading.settings):
            self.rewrite(self.heading.settings, grow=True)
            self.put(stored, entry)
            return
        if at < 0:
            at = used if used < BUCKET_BYTES else ENTRY_BYTES * _least_needed(bucket)
        os.pwrite(self._descriptor, stored + VALUE.pack(*entry), start + at)

    def rows(self) -> Iterator[Rows]:
        """Every entry, some at a time."""
        step = BUCKETS_AT_ONCE * BUCKET_BYTES
        for start in range(BUCKET_BYTES, len(self._map), step):
            rows = np.frombuffer(self._map[start : start + step], ROW)
            yield rows[rows["day"] > 0]

    def rewrite(self, settings: MemorySettings, *, grow: bool = False) -> None:
        """Replace the file by one with these settings, twice as large if it is to `grow`."""
        buckets = min(self._buckets * (1 + grow), _most_buckets(settings))
        heading = msgspec.structs.replace(self.heading, settings=settings)
        partial_path = self._path.with_suffix(".partial")
        try:
            with open(partial_path, "wb", opener=partial(os.open, mode=0o600)) as file:
                # All its room first, so that a full disk costs no work.
                os.posix_fallocate(file.fileno(), 0, BUCKET_BYTES * (1 + buckets))
                file.write(_packed(heading, self.turn))
                file.write(_spread(self.rows(), buckets).data)
                file.flush()
                os.fsync(file.fileno())
            partial_path.replace(self._path)
        finally:
            partial_path.unlink(missing_ok=True)
        self._open()

    def keys_where(self, chosen: Callable[[Rows], NDArray[np.bool_]]) -> Iterator[bytes]:
        for rows in self.rows():
            yield from (row.tobytes()[:KEY_BYTES] for row in rows[chosen(rows)])


def _packed(heading: Heading, turn: int) -> bytes:
    return msgspec.json.encode(heading).ljust(BUCKET_BYTES - _TURN.size) + _TURN.pack(turn)


def _most_buckets(settings: MemorySettings) -> int:
    return settings.megabytes * 1_000_000 // BUCKET_BYTES - 1


def _least_needed(bucket: bytes) -> int:
    """The slot of a full bucket whose entry is to be replaced."""
    rows = np.frombuffer(bucket, ROW)
    uses = np.minimum(rows["good"].astype(int) + rows["bad"], MOST_USES)
    return int(np.argmin(rows["day"] + USE_DAYS * uses + LASTING_DAYS * (rows["whole"] & 1)))


def _spread(batches: Iterator[Rows], count: int) -> Rows:
    """`count` buckets, with each entry in the next free slot of its own, if there is one."""
    buckets, used = np.zeros((count, SLOTS), ROW), np.zeros(count, np.int64)
    for rows in batches:
        rows = rows[np.argsort(rows["whole"])]
        bucket = rows["whole"].astype(np.int64) * count >> 32
        slot = used[bucket] + np.arange(len(rows)) - np.searchsorted(bucket, bucket)
        fits = slot < SLOTS
        buckets[bucket[fits], slot[fits]] = rows[fits]
        np.add.at(used, bucket, 1)
    return buckets

"""Keeping the hashes of a large training on disk, since they are most of what a message takes.

They go to a temporary file that has no name, and so ends with the process however that ends.
"""

import contextlib
import os
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import msgspec

from baleen_trainer.features.extraction import Features

MAX_IN_MEMORY = 32 << 20  # bytes of hashes. A small training needs no file.


class HashStore:
    """Holds messages' hashes: the first 32 MB in memory, and the rest in a temporary file."""

    def __init__(self) -> None:
        self._size = 0  # of all the hashes so far, in memory or in the file

    @property
    def uses_disk(self) -> bool:
        return self._size >= MAX_IN_MEMORY

    def put(self, features: Features) -> Features:
        """Move the features' hashes into the store, and return the features.

        If the disk is full, the hashes stay in memory.
        """
        with contextlib.suppress(OSError):
            features.hashes = list(map(self._put, features.hashes))
        return features

    def _put(self, readings: Sequence[bytes]) -> Sequence[bytes]:
        if not self.uses_disk:
            self._size += sum(map(len, readings))
            return readings
        data, start = msgspec.msgpack.encode(readings), self._size
        if os.pwrite(self.descriptor, data, start) < len(data):
            return readings
        self._size += len(data)
        return _OnDisk(self, start, len(data), len(readings))

    @cached_property
    def descriptor(self) -> int:
        # /tmp is often memory itself.
        with tempfile.TemporaryFile(dir=os.environ.get("TMPDIR", "/var/tmp")) as file:
            descriptor = os.dup(file.fileno())
        weakref.finalize(self, os.close, descriptor)
        return descriptor


class _OnDisk(Sequence[bytes]):
    """One message's hashes for one table, which are read back whenever they are used."""

    __slots__ = ("_count", "_size", "_start", "_store")

    def __init__(self, store: HashStore, start: int, size: int, count: int) -> None:
        self._store, self._start, self._size, self._count = store, start, size, count

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, place: Any) -> Any:
        return self._read()[place]

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._read())

    def __reduce__(self) -> tuple[type, tuple[list[bytes]]]:
        """Another process gets the hashes themselves."""
        return list, (self._read(),)

    def _read(self) -> list[bytes]:
        data = os.pread(self._store.descriptor, self._size, self._start)
        return msgspec.msgpack.decode(data, type=list[bytes])

"""Features of the mail that the last retraining read, so that the next needn't parse it again.

The file is private, holds hashes and numbers but no text, and is written anew each time with just
the messages that were seen, so features expire with their source. It can be deleted at any time.
"""

import hashlib
from pathlib import Path

import msgspec

from baleen_core import columns
from baleen_core.files import write_atomically
from baleen_trainer.training.extraction import Features, Plan

NAME = "features.cache"


class _Stored(msgspec.Struct):
    version: int
    plan: Plan
    features: dict[bytes, Features]


class FeatureCache:
    def __init__(self, state_dir: Path, plan: Plan) -> None:
        self._path, self._plan = state_dir / NAME, plan
        self._known: dict[bytes, Features] = {}
        self._kept: dict[bytes, Features] = {}
        self.hits = 0

    @staticmethod
    def key(raw: bytes) -> bytes:
        return hashlib.sha256(raw).digest()[:16]

    def load(self) -> None:
        """A cache that is missing, damaged or made for other columns is an empty one."""
        try:
            stored = msgspec.msgpack.decode(self._path.read_bytes(), type=_Stored)
        except (OSError, msgspec.DecodeError):
            return
        if (stored.version, stored.plan) == (columns.VERSION, self._plan):
            self._known = stored.features

    def get(self, key: bytes) -> Features | None:
        self.hits += key in self._known
        return self._known.get(key)

    def keep(self, features: dict[bytes, Features]) -> None:
        self._kept |= features

    def save(self) -> None:
        # While keywords are still to be chosen, features include the text.
        kept = {} if self._plan.keywords else self._kept
        stored = _Stored(columns.VERSION, self._plan, kept)
        write_atomically(self._path, msgspec.msgpack.encode(stored))

"""Features of the mail that the last retraining read, so that the next needn't parse it again.

The file is private, holds hashes and numbers but no text, and is written anew each time with just
the messages that were seen, so features expire with their source. It can be deleted at any time.
"""

import hashlib
from importlib.metadata import version
from pathlib import Path

import msgspec

from baleen_core import columns, memory, message, sender
from baleen_core.files import write_atomically
from baleen_trainer.features.extraction import Features, Plan
from baleen_trainer.sources.mail import Mail

NAME = "features.cache"


class _Stored(msgspec.Struct):
    reader: bytes
    plan: Plan
    features: dict[bytes, Features]


class FeatureCache:
    def __init__(self, state_dir: Path, plan: Plan) -> None:
        self._path, self._plan = state_dir / NAME, plan
        self._known: dict[bytes, Features] = {}
        self._kept: dict[bytes, Features] = {}
        self.hits = 0

    @staticmethod
    def key(mail: Mail) -> bytes:
        return hashlib.sha256(msgspec.json.encode(mail.facts) + mail.raw).digest()[:16]

    def load(self) -> None:
        """A cache that is missing, damaged or made by another reader is an empty one."""
        try:
            stored = msgspec.msgpack.decode(self._path.read_bytes(), type=_Stored)
        except (OSError, msgspec.DecodeError):
            return
        if (stored.reader, stored.plan) == (reader_digest(), self._plan):
            self._known = stored.features

    def get(self, key: bytes) -> Features | None:
        self.hits += key in self._known
        return self._known.get(key)

    def keep(self, features: dict[bytes, Features]) -> None:
        self._kept |= features

    def save(self) -> None:
        # While keywords are still to be chosen, features include the text.
        kept = {} if self._plan.keywords else self._kept
        stored = _Stored(reader_digest(), self._plan, kept)
        write_atomically(self._path, msgspec.msgpack.encode(stored))


def reader_digest() -> bytes:
    """A digest of the code that reads mail, since an upgrade may read the same mail better."""
    folders = (*message.__path__, *columns.__path__, *memory.__path__, *sender.__path__)
    files = sorted(path for folder in folders for path in Path(folder).rglob("*.*"))
    code = [path.read_bytes() for path in files if path.suffix in (".py", ".pyx", ".table")]
    return hashlib.sha256(b"".join([version("turbohtml").encode(), *code])).digest()

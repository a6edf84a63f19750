"""Features of the mail that the last training read, so that the next needn't parse it again.

The file is private, holds hashes and numbers but no text, and is written anew each time with just
the messages that were seen, so features expire with their source. It can be deleted at any time.
"""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import msgspec

from baleen_core import columns, memory, message, sender
from baleen_core.files import write_atomically
from baleen_core.store.directory import as_owner
from baleen_trainer.features.extraction import Features, Plan
from baleen_trainer.features.hash_store import HashStore
from baleen_trainer.sources.mail import Mail

NAME = "features.cache"
# The file is a heading and then batches of so many messages. Each record follows its size.
BATCH_MESSAGES = 1000


class _Heading(msgspec.Struct):
    reader: bytes
    plan: Plan
    tried: str


class FeatureCache:
    """The features of messages, by a digest of each message and its facts.

    `seen` holds those of the mail read since `start`, as `plan` measures them. `tried` names the
    last attempt at a new model, so that a refused one isn't made every night.
    """

    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir
        self._heading: _Heading | None = None
        self._stored: dict[bytes, Features] = {}
        self._known: dict[bytes, Features] = {}
        self.plan = Plan(())
        self.seen: dict[bytes, Features] = {}
        self.tried = ""
        self.hits = 0

    @staticmethod
    def key(mail: Mail) -> bytes:
        return hashlib.sha256(msgspec.json.encode(mail.facts) + mail.raw).digest()[:16]

    def load(self, plan: Plan) -> bool:
        """Read the file. Return False if it is damaged, or is for another plan or mail reader."""
        store = HashStore()
        stored: dict[bytes, Features] = {}
        try:
            with as_owner(self._state_dir):
                file = (self._state_dir / NAME).open("rb")
            with file:
                records = _records_in(file)
                heading = msgspec.msgpack.decode(next(records, b""), type=_Heading)
                if (heading.reader, heading.plan) != (reader_digest(), plan):
                    return False
                for record in records:
                    batch = msgspec.msgpack.decode(record, type=dict[bytes, Features])
                    stored |= {key: store.put(one) for key, one in batch.items()}
        except (OSError, msgspec.DecodeError):
            return False
        self._heading, self._stored, self.tried = heading, stored, heading.tried
        return True

    def start(self, plan: Plan) -> None:
        """Begin a reading of all the mail by this plan."""
        self._known = self._stored if self._heading and self._heading.plan == plan else {}
        self.plan, self.seen, self.hits = plan, {}, 0

    def get(self, key: bytes) -> Features | None:
        self.hits += key in self._known
        return self._known.get(key)

    def save(self, features: dict[bytes, Features], plan: Plan) -> None:
        """Write these features to the file, unless it has them already.

        `plan` must have no keywords still to choose, or the features would include the text.
        """
        heading = _Heading(reader_digest(), plan, self.tried)
        if (heading, features.keys()) == (self._heading, self._stored.keys()):
            return
        with contextlib.suppress(OSError), as_owner(self._state_dir):  # It only saves time.
            write_atomically(self._state_dir / NAME, _records_of(heading, features))
        self._heading, self._stored = heading, features


def _records_of(heading: _Heading, features: dict[bytes, Features]) -> Iterator[bytes]:
    items = iter(features.items())
    record: object = heading
    while record:
        data = msgspec.msgpack.encode(record, enc_hook=list)
        yield len(data).to_bytes(4) + data
        record = dict(islice(items, BATCH_MESSAGES))


def _records_in(file: BinaryIO) -> Iterator[bytes]:
    most = os.fstat(file.fileno()).st_size  # A damaged size could ask for gigabytes.
    while size := int.from_bytes(file.read(4)):
        yield file.read(min(size, most))


@cache
def reader_digest() -> bytes:
    """A digest of the code that reads mail, since an upgrade may read the same mail better."""
    folders = (*message.__path__, *columns.__path__, *memory.__path__, *sender.__path__)
    files = sorted(path for folder in folders for path in Path(folder).rglob("*.*"))
    code = [path.read_bytes() for path in files if path.suffix in (".py", ".pyx", ".table")]
    return hashlib.sha256(b"".join([version("turbohtml").encode(), *code])).digest()

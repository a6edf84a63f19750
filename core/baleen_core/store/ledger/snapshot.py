"""The ledger's figures as the service last saw them, in a file that any process can read cheaply.

It is derived data: a file that is missing, damaged or of another release reads as empty.
"""

from pathlib import Path

import msgspec

from baleen_core.files import write_atomically
from baleen_core.store.ledger.counts import Window

_NAME = "rates.json"


class Snapshot(msgspec.Struct):
    written: float = 0.0
    reached: float = 0.0  # when the database last answered
    up: bool = False
    ledger: str = ""  # the same on all hosts that share a database
    window: Window | None = None
    feedback: dict[str, dict[str, int]] = {}  # by verdict, then by label
    errors: int = 0
    dropped: int = 0
    backlog_bytes: int = 0

    @classmethod
    def read(cls, state_dir: Path) -> "Snapshot":
        try:
            return msgspec.json.decode((state_dir / _NAME).read_bytes(), type=cls)
        except (OSError, msgspec.DecodeError, UnicodeError):
            return cls()

    def write(self, state_dir: Path) -> None:
        write_atomically(state_dir / _NAME, msgspec.json.encode(self))

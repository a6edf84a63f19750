"""What `baleen setup` did, kept beside the settings so that it can be undone.

It isn't in the state directory, where the daemon's user could choose what root writes.
"""

from pathlib import Path

import msgspec

from baleen_core.errors import BaleenError
from baleen_trainer.admin.setup.steps import Edit, read

NAME = "setup.json"


class Record(msgspec.Struct):
    socket: str = ""
    # main.cf and master.cf, as they are without Baleen and as we left them.
    postfix_before: dict[str, bytes] = {}
    postfix_after: dict[str, bytes] = {}
    dovecot_files: dict[str, str] = {}  # The text that we gave each path.

    def saved(self, path: Path) -> Edit:
        return Edit(path, msgspec.json.encode(self).decode(), 0o600, context=None)


def load_record(path: Path) -> Record:
    try:
        return msgspec.json.decode(read(path) or "{}", type=Record)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise BaleenError(f"{path} is damaged ({error}): delete it, and run this again") from error

"""Keeping the files of the allow and block lists current.

While a file is missing, emptied or has a bad line, its earlier entries stay, beside its good lines.
"""

import logging
from pathlib import Path

from msgspec.structs import replace

from baleen_core.settings import Settings, list_files
from baleen_core.settings.list_files import Contents
from baleen_core.settings.listings import Listing
from baleen_core.settings.recipients import RecipientRule
from baleen_core.terminal import printable
from baleen_milter.process.models import Stamp, stamp
from baleen_milter.scan.counters import Counters

logger = logging.getLogger(__name__)

MAX_LOGGED_FAULTS = 10  # of one file


class ListWatch:
    """The last good contents of each list file."""

    def __init__(self, counters: Counters) -> None:
        self._counters = counters
        self._contents: dict[Path, Contents] = {}
        self._read: dict[Path, Stamp] = {}
        self._seen: dict[Path, Stamp] = {}

    @property
    def faulty(self) -> bool:
        return any(contents.faults for contents in self._contents.values())

    @property
    def is_unsettled(self) -> bool:
        """Whether a file has changed, and waits for a second look before it is read."""
        return any(self._read.get(path) != now for path, now in self._seen.items())

    def follow(self, settings: Settings) -> None:
        """Read the files that these settings name, and forget any others."""
        paths = settings.list_files
        self._contents, self._seen = {path: self._reread(path) for path in paths}, {}

    def refresh(self) -> bool:
        """Read the files that have changed, and return whether there were any.

        A file may be half saved, so it is read only once it is the same at two calls in a row.
        """
        if not self._contents:
            return False
        before, self._seen = self._seen, {path: stamp(path) for path in self._contents}
        due = [p for p, now in self._seen.items() if self._read[p] != now == before.get(p)]
        self._contents |= {path: self._reread(path) for path in due}
        return bool(due)

    def merged(self, settings: Settings) -> Settings:
        """The settings, as if the files' entries stood in them."""
        recipients = tuple(replace(one, **self._lists(one)) for one in settings.recipients)
        return replace(settings, recipients=recipients, **self._lists(settings))

    def _lists(self, owner: Settings | RecipientRule) -> dict[str, Listing]:
        lists = {"allow": owner.allow, "block": owner.block}
        return {side: replace(one, **self._entries(one)) for side, one in lists.items()}

    def _entries(self, listing: Listing) -> dict[str, tuple[str, ...]]:
        found = [self._contents[path] for path in listing.files]
        return {
            "senders": (*listing.senders, *(one for file in found for one in file.senders)),
            "networks": (*listing.networks, *(one for file in found for one in file.networks)),
        }

    def _reread(self, path: Path) -> Contents:
        self._read[path] = stamp(path)  # First, so that a write meanwhile is noticed.
        new, old = list_files.read(path), self._contents.get(path, Contents())
        if self._read[path][2:3] == (0,) and (old.senders or old.networks):
            # A failed download or a full disk leaves a file of no size.
            new = Contents(faults=(f"{path}: empty; if that is meant, put a comment in it",))
        if not new.faults:
            return new
        for fault in new.faults[:MAX_LOGGED_FAULTS]:
            logger.error("%s; no entry is dropped until that is mended", printable(fault))
        self._counters.count("errors", "settings")
        return Contents(new.senders | old.senders, new.networks | old.networks, new.faults)

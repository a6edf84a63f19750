"""Open and list files in folders that other people can write to.

Training often runs as root. So below the path that the administrator named, each step is opened
without following links, and nothing but a regular file is read: a user can neither point us at
someone else's files nor leave a pipe for us to wait on, even by swapping one in as we walk.
"""

import os
import re
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from baleen_trainer.sources.streams import UnreadableError

MAX_DEPTH = 64
_DIGITS = re.compile(r"(\d{1,30})", re.ASCII)
_READ = os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY
# Mail clients compare an mbox's access time with its mtime to tell whether mail is new.
_KEEP_ACCESS_TIME = os.O_NOATIME


@dataclass(frozen=True)
class Listing:
    """The names in a folder, in natural order (2 before 10)."""

    files: list[str]
    folders: list[str]
    links: list[str]
    others: list[str]

    @property
    def is_maildir(self) -> bool:
        # Copies often lose whichever of the three parts were empty.
        parts = {"cur", "new", "tmp"}.intersection(self.folders + self.links)
        visible = [name for name in self.folders if not name.startswith(".")]
        return "cur" in parts or len(parts) > 1 or (visible == ["new"] and not self.files)


@dataclass(frozen=True)
class Place:
    """A file or folder: `anchor` is trusted, and no link is followed in the `steps` below it."""

    anchor: Path
    steps: tuple[str, ...] = ()
    may_be_pipe: bool = False  # for a path that was typed, as the shell's <(...) is

    def __truediv__(self, name: str) -> "Place":
        return Place(self.anchor, (*self.steps, name))

    def __str__(self) -> str:
        return str(self.path)

    @property
    def path(self) -> Path:
        return self.anchor.joinpath(*self.steps)

    def open(self) -> IO[bytes]:
        descriptor = self._descriptor()
        mode = os.fstat(descriptor).st_mode
        if not stat.S_ISREG(mode) and not (self.may_be_pipe and stat.S_ISFIFO(mode)):
            os.close(descriptor)
            raise UnreadableError("it is not a regular file")
        os.set_blocking(descriptor, True)
        return os.fdopen(descriptor, "rb")

    def listing(self) -> Listing:
        if len(self.steps) > MAX_DEPTH:
            raise UnreadableError(f"it is more than {MAX_DEPTH} folders deep")
        found = Listing([], [], [], [])
        descriptor = self._descriptor()
        try:
            with os.scandir(descriptor) as entries:
                for entry in sorted(entries, key=lambda entry: natural_order(entry.name)):
                    _kind_of(entry, found).append(entry.name)
        finally:
            os.close(descriptor)
        return found

    def _descriptor(self) -> int:
        descriptor = _open(self.anchor, _READ, None)
        for step in self.steps:
            parent = descriptor
            try:
                descriptor = _open(step, _READ | os.O_NOFOLLOW, parent)
            finally:
                os.close(parent)
        return descriptor


def natural_order(name: str) -> tuple[list[str | int], str]:
    parts = _DIGITS.split(name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def size_of(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _open(name: Path | str, flags: int, folder: int | None) -> int:
    try:
        return os.open(name, flags | _KEEP_ACCESS_TIME, dir_fd=folder)
    except PermissionError:  # only the owner and root may keep the access time
        return os.open(name, flags, dir_fd=folder)


def _kind_of(entry: os.DirEntry[str], listing: Listing) -> list[str]:
    if entry.is_symlink():
        return listing.links
    if entry.is_dir():
        return listing.folders
    return listing.files if entry.is_file() else listing.others

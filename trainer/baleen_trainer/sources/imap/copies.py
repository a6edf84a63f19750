"""Encrypted copies of fetched mail, so that the next run fetches only what is new.

Each message is a file in the state directory, at `imap/MAILBOX/FOLDER/UID`. It goes when the
message has left its folder, and all go when nobody has read the mailbox for a week. Any of them may
be deleted at any time: one that is missing or damaged is fetched again.
"""

import contextlib
import hashlib
import os
import shutil
import struct
import time
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from baleen_core.days import DAY_SECONDS
from baleen_core.store.directory import as_owner, make_directory
from baleen_trainer.sources.imap.logins import Login
from baleen_trainer.sources.imap.sealing import Seal, seal_for
from baleen_trainer.sources.streams import zstd

FOLDER = "imap"
UNREAD_DAYS = 7
# Copies never take the last of the disk, which the mail queue may share.
MIN_FREE_SHARE = 0.2
ENOUGH_FREE_BYTES = 5 << 30
_TIME = struct.Struct("<d")


class Copy(NamedTuple):
    raw: bytes
    arrival: float | None


class FolderCopies:
    """The copies of one folder's messages, which are at `place` in the state directory."""

    def __init__(self, state_dir: Path, place: str, seal: Seal) -> None:
        self._state_dir, self._place, self._seal = state_dir, place, seal
        self._path = state_dir / place
        self.is_full = False

    def keep_only(self, uids: Collection[int]) -> set[int]:
        """Delete the copies of all other messages, and return the UIDs of those that are left."""
        with as_owner(self._state_dir):
            make_directory(self._path)
            names = {str(uid): uid for uid in uids}
            present = set(os.listdir(self._path))  # noqa: PTH208 - Paths would triple the time.
            for name in present.difference(names):
                (self._path / name).unlink(missing_ok=True)
        return {names[name] for name in present.intersection(names)}

    def get(self, uid: int) -> Copy | None:
        try:
            with as_owner(self._state_dir), open(f"{self._path}/{uid}", "rb") as file:  # noqa: PTH123
                packed = self._seal.decrypt(file.read(), f"{self._place}/{uid}")
        except OSError:
            return None
        if packed is None:
            return None
        data = zstd.decompress(packed)
        return Copy(data[_TIME.size :], _TIME.unpack_from(data)[0] or None)

    def put(self, uid: int, copy: Copy) -> None:
        if self.is_full:
            return
        packed = zstd.compress(_TIME.pack(copy.arrival or 0) + copy.raw)
        with contextlib.suppress(OSError), as_owner(self._state_dir):
            if _has_room(self._path):
                flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
                with os.fdopen(os.open(self._path / str(uid), flags, 0o600), "wb") as file:
                    file.write(self._seal.encrypt(packed, f"{self._place}/{uid}"))
                return
        self.is_full = True


class MailboxCopies:
    """The copies of one user's mail. If none can be kept, `why_none_is_kept` says why."""

    def __init__(self, state_dir: Path, login: Login) -> None:
        self._state_dir = state_dir
        self._path = state_dir / FOLDER / hashed_name(login.url.account)
        self._seal: Seal | None = None
        try:
            with as_owner(state_dir):
                make_directory(self._path.parent)
                make_directory(self._path)
                os.utime(self._path)
        except OSError as error:
            self.why_none_is_kept = f"no copies can be kept in {state_dir} ({error.strerror})"
        else:
            self._seal = seal_for(login, state_dir)
            self.why_none_is_kept = (
                "" if self._seal else "their key needs one `baleen retrain` as root"
            )

    def of(self, folder: str, validity: int, part: str) -> FolderCopies | None:
        """The copies of this part of a folder's messages. Those under old UIDs or keys go."""
        if self._seal is None:
            return None
        path = self._path / f"{hashed_name(folder)}.{part}.{validity}-{self._seal.id}"
        with as_owner(self._state_dir):
            for older in set(self._path.glob(f"{path.stem}.*")) - {path}:
                shutil.rmtree(older, ignore_errors=True)
        return FolderCopies(self._state_dir, str(path.relative_to(self._state_dir)), self._seal)

    def keep_only(self, folders: Collection[str]) -> None:
        """Delete the copies of all other folders."""
        kept = set(map(hashed_name, folders))
        with as_owner(self._state_dir):
            for path in self._path.iterdir() if self._seal else ():
                if path.name.partition(".")[0] not in kept:
                    shutil.rmtree(path, ignore_errors=True)


def expire(state_dir: Path) -> None:
    """Delete the copies of mailboxes that are no longer read."""
    with contextlib.suppress(OSError), as_owner(state_dir):
        for path in (state_dir / FOLDER).iterdir():
            if time.time() - path.stat().st_mtime > UNREAD_DAYS * DAY_SECONDS:
                shutil.rmtree(path, ignore_errors=True)


def hashed_name(name: object) -> str:
    """A file name for a mailbox or a folder, whose own name may hold anything."""
    return hashlib.sha256(str(name).encode(errors="replace")).hexdigest()[:24]


def _has_room(path: Path) -> bool:
    disk = shutil.disk_usage(path)
    return disk.free > min(MIN_FREE_SHARE * disk.total, ENOUGH_FREE_BYTES)

"""The drop box through which reports reach the ledger.

Reporting is one small write that needs no daemon, database or right to read anything. A file is a
line of JSON and then the message. Dovecot's hook, a shell script, leaves a move instead: its
arguments one to a line, an empty line and the message, made readable once it is complete.

Whoever can write here is not trusted: the reader follows no link, bounds what it reads, and takes
the account from the file's owner.
"""

import contextlib
import os
import re
import stat
import time
from pathlib import Path
from typing import Annotated, BinaryIO, Literal, NamedTuple

import msgspec

from baleen_core.days import DAY_SECONDS
from baleen_core.errors import BaleenError
from baleen_core.store.directory import SPOOL, as_owner
from baleen_core.store.folder_roles import Role, decode_name, role_of

MAX_REPORT_BYTES = 64 * 1024 * 1024
MAX_REPORTER = 254
_MAX_DETAILS_BYTES = 4096
_ABANDONED_SECONDS = DAY_SECONDS
_SUFFIX = ".report"
_MOVE_SUFFIX = ".move"
_MAX_ARGUMENTS = 8


class Details(msgspec.Struct, frozen=True, omit_defaults=True):
    """The first line of a report: its label, its reporter and how it was made."""

    version: Literal[1]
    spam: bool
    reporter: Annotated[str, msgspec.Meta(max_length=MAX_REPORTER)]
    time: Annotated[float, msgspec.Meta(ge=0)]
    moved_to: str = ""
    uploaded: bool = False  # by IMAP's APPEND, which may or may not be a move
    bulk: bool = False  # It came with others, as from a whole mailbox, so it is only for training.
    rewritten: bool = False  # Its server writes bodies anew, so its id alone finds its verdict.


class Report(NamedTuple):
    details: Details
    uid: int
    raw: bytes


class DamagedReport(BaleenError):
    """A file in the spool that is no report."""


class Spool:
    def __init__(self, state_dir: Path) -> None:
        self.path = state_dir / SPOOL
        self._state_dir = state_dir

    def drop(
        self, raw: bytes, *, spam: bool, reporter: str, bulk: bool = False, rewritten: bool = False
    ) -> None:
        """Leave a report. An empty `reporter` stands for the account that we run as."""
        if os.geteuid() == 0:  # The file won't say so, since root writes as the daemon's user.
            reporter = reporter or "root"
        details = Details(
            version=1,
            spam=spam,
            reporter=reporter,
            time=time.time(),
            bulk=bulk,
            rewritten=rewritten,
        )
        with as_owner(self._state_dir):
            self._write(details, raw)

    def _write(self, details: Details, raw: bytes) -> None:
        # The random part is what keeps one reporter from opening another's file.
        name = f"{time.time_ns():020d}-{os.urandom(16).hex()}"
        partial = self.path / name
        descriptor = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            with os.fdopen(descriptor, "wb") as file:
                self._let_owner_read(descriptor)
                file.write(msgspec.json.encode(details) + b"\n")
                file.write(raw)
            partial.rename(self.path / (name + _SUFFIX))
        finally:
            partial.unlink(missing_ok=True)

    def _let_owner_read(self, descriptor: int) -> None:
        spool, file = self.path.stat(), os.fstat(descriptor)
        if spool.st_uid in (0, file.st_uid):
            return
        # Without the daemon's group, only its name keeps the file from other accounts.
        os.fchmod(descriptor, 0o040 if file.st_gid == spool.st_gid else 0o044)

    def waiting(self) -> list[Path]:
        """Return the reports, oldest first."""
        with os.scandir(self.path) as entries:
            found = [entry for entry in entries if not entry.is_dir(follow_symlinks=False)]
        return sorted(filter(_is_complete, map(Path, found)), key=str)

    def sweep(self) -> None:
        """Remove what interrupted reporters left behind."""
        for path in self.path.iterdir():
            with contextlib.suppress(FileNotFoundError, IsADirectoryError):
                abandoned = abs(time.time() - path.lstat().st_ctime) > _ABANDONED_SECONDS
                if abandoned and not _is_complete(path):
                    path.unlink()


def is_for_wanted_mail(folder: str) -> bool:
    """Tell whether a move from Junk to this IMAP folder is a rescue."""
    return role_of(re.split(r"[./]", decode_name(folder))) is Role.HAM


def read_report(path: Path) -> Report:
    """Read a file of the spool, or raise DamagedReport."""
    if not _is_plain(path.lstat()):
        raise DamagedReport("not a plain file")
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except PermissionError as error:
        raise DamagedReport("not readable") from error
    with os.fdopen(descriptor, "rb") as file:
        found = os.fstat(descriptor)
        if not _is_plain(found) or found.st_size > _MAX_DETAILS_BYTES + MAX_REPORT_BYTES:
            raise DamagedReport("not a plain file, or too large")
        try:
            if path.suffix == _MOVE_SUFFIX:
                details = _read_move(file, int(path.name.partition("-")[0]) / 1e9)
            else:
                details = msgspec.json.decode(file.readline(_MAX_DETAILS_BYTES), type=Details)
        except (msgspec.DecodeError, ValueError) as error:
            raise DamagedReport("not in the format of a report") from error
        # A reporter may claim any time, but none after both our clock and the file's.
        moment = min(details.time, max(time.time(), found.st_ctime))
        details = msgspec.structs.replace(details, time=moment)
        return Report(details, found.st_uid, file.read(found.st_size))


def _read_move(file: BinaryIO, moment: float) -> Details:
    """Read the arguments that Dovecot's hook left before the message."""
    options: dict[str, str] = {}
    for _ in range(_MAX_ARGUMENTS):
        line = file.readline(_MAX_DETAILS_BYTES).decode(errors="replace")
        if line == "\n" and ("--ham" in options) != ("--spam" in options):
            return Details(
                version=1,
                spam="--spam" in options,
                reporter=options.get("--reporter", "")[:MAX_REPORTER],
                time=moment,
                moved_to=options.get("--moved-to", ""),
                uploaded="--uploaded" in options,
            )
        name, _equals, value = line.removesuffix("\n").partition("=")
        options[name] = value
    raise ValueError("no label, or no end to the arguments")


def _is_complete(path: Path) -> bool:
    if path.suffix != _MOVE_SUFFIX:
        return path.suffix == _SUFFIX
    try:
        return bool(path.lstat().st_mode & stat.S_IRGRP)
    except FileNotFoundError:
        return False


def _is_plain(found: os.stat_result) -> bool:
    return stat.S_ISREG(found.st_mode) and found.st_nlink == 1

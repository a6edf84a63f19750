"""Finding and running this host's programs, and testing what another account may do."""

import os
import pwd
import shutil
import subprocess
from pathlib import Path

from baleen_core.errors import BaleenError

TIMEOUT_SECONDS = 20
ADMINISTRATORS_PATH = "/usr/local/sbin:/usr/sbin:/sbin"


def find_program(name: str) -> str | None:
    return shutil.which(name) or shutil.which(name, path=ADMINISTRATORS_PATH)


def succeeds(*command: str | Path) -> bool:
    return subprocess.run(command, capture_output=True).returncode == 0


def output_of(*command: str | Path) -> str:
    """Run a command. Raise BaleenError with its complaint if it fails or hangs."""
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=TIMEOUT_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise BaleenError(f"{command[0]} gave no answer in {TIMEOUT_SECONDS} seconds") from None
    if done.returncode:
        raise BaleenError(
            done.stderr.strip() or f"{command[0]} ended with status {done.returncode}"
        )
    return done.stdout


class Account:
    """A user, by name or number. Raises KeyError for a name that doesn't exist."""

    def __init__(self, user: str | int) -> None:
        self.uid = int(user) if str(user).isdecimal() else pwd.getpwnam(str(user)).pw_uid
        try:
            entry = pwd.getpwuid(self.uid)
        except KeyError:  # Dovecot's mail user is often only a number.
            self.name, self._groups = str(self.uid), [self.uid]
        else:
            self.name = entry.pw_name
            self._groups = [entry.pw_gid, *os.getgrouplist(entry.pw_name, entry.pw_gid)]

    def run(self, *command: str | Path) -> subprocess.CompletedProcess[str]:
        """Run a command as this user, with an empty environment. It needs root."""
        return subprocess.run(
            command,
            user=self.uid,
            group=self._groups[0],
            extra_groups=self._groups,
            cwd="/",
            env={},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TIMEOUT_SECONDS,
        )

    def obstacle(self, path: Path, access: str) -> Path | None:
        """The first step on the way that denies this user "r" or "w" access. It needs root.

        The kernel is asked, so that ACLs count as well as modes.
        """
        path = path.resolve()
        steps = [*((folder, "x") for folder in reversed(path.parents)), (path, access)]
        denied = (step for step, need in steps if self.run("test", f"-{need}", step).returncode)
        return next(denied, None)


def is_root() -> bool:
    return os.geteuid() == 0


def described(path: Path) -> str:
    """A path with its owner and mode, for a message."""
    status = path.stat()
    return f"{path} (owner {Account(status.st_uid).name}, mode {status.st_mode & 0o7777:04o})"

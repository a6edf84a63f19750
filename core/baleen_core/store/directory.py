"""The state directory: making it, and working in it without root's rights.

The directory belongs to the daemon's user. Others may pass through it, to drop a report into the
spool, and can read nothing. Root works in it as that user: what root writes is then the daemon's
to use, and a link planted there leads nowhere that the daemon couldn't go anyway.
"""

import contextlib
import errno
import fcntl
import os
import pwd
import stat
from collections.abc import Iterator
from pathlib import Path

STATE_MODE = 0o711
PRIVATE_MODE = 0o700
# Anyone may add a file, nobody may list or remove another's, and each gets the daemon's group.
SPOOL_MODE = 0o3733
SPOOL = "spool"
_HOMES = ("/home", "/root", "/run/user")  # What systemd's ProtectHome hides.


def prepare(state_dir: Path) -> None:
    """Make the directory and its spool where they are missing. A closed spool is opened."""
    state_dir.parent.mkdir(parents=True, exist_ok=True)
    make_directory(state_dir, STATE_MODE)
    with as_owner(state_dir):
        spool = state_dir / SPOOL
        make_directory(spool)
        found = spool.lstat()
        if found.st_uid == os.geteuid() and found.st_mode & 0o777 == PRIVATE_MODE:
            spool.chmod(SPOOL_MODE & ~stat.S_ISGID)
            # systemd's RestrictSUIDSGID forbids this bit, and the spool can do without.
            with contextlib.suppress(PermissionError):
                spool.chmod(SPOOL_MODE)
        if found.st_uid == os.geteuid() and found.st_gid not in (os.getegid(), *os.getgroups()):
            # After a plain `chown -R USER`, reports would get a group that the daemon isn't in.
            os.lchown(spool, -1, os.getegid())


def sandbox_advice(error: Exception, folder: Path) -> str:
    """What to add to an error that the systemd units' sandbox would cause, or ""."""
    code = getattr(error, "errno", None)
    if code == errno.EROFS:
        return f" (under systemd, make the folder and add ReadWritePaths={folder} to the unit)"
    hidden = code == errno.EACCES and any(map(folder.is_relative_to, _HOMES))
    if hidden and "INVOCATION_ID" in os.environ:
        return f" (add ProtectHome=read-only and ReadWritePaths={folder} to the systemd unit)"
    return ""


def make_directory(path: Path, mode: int = PRIVATE_MODE) -> None:
    """Make a directory with exactly this mode, unless it exists."""
    with contextlib.suppress(FileExistsError):
        path.mkdir(PRIVATE_MODE)
        path.chmod(mode)


@contextlib.contextmanager
def as_owner(state_dir: Path) -> Iterator[None]:
    """If we are root, act as the directory's owner. This holds for every thread of the process."""
    owner = state_dir.stat() if os.geteuid() == 0 and state_dir.exists() else None
    if owner is None or owner.st_uid == 0:
        yield
        return
    group, groups = os.getegid(), os.getgroups()
    os.setgroups([])
    os.setegid(_own_group(owner))
    os.seteuid(owner.st_uid)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(group)
        os.setgroups(groups)


def _own_group(owner: os.stat_result) -> int:
    """The owner's login group, if it has one. After `chown USER` the directory's is root."""
    try:
        return pwd.getpwuid(owner.st_uid).pw_gid
    except KeyError:
        return owner.st_gid


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold a lock file against other processes. A crash releases it."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)

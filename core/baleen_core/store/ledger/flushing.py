"""Asking this host's daemon to write what waits in its queues, before the ledger is read.

The daemon listens on a socket in the state directory, which only its own user and root can use.
A request is one byte, and the daemon hangs up when it has done it.
"""

import contextlib
import os
import socket
from collections.abc import Iterator
from pathlib import Path

SOCKET_NAME = "ledger.sock"
WRITE, COUNT = b"w", b"c"  # To count is to write, and then to bring the snapshot up to date.
WAIT_SECONDS = 3.0


def flush(state_dir: Path, request: bytes = WRITE, patience: float = WAIT_SECONDS) -> bool:
    """Wait until the daemon has done this. Return False if none runs, or it takes too long."""
    try:
        with _address(state_dir) as address, socket.socket(socket.AF_UNIX) as daemon:
            daemon.settimeout(patience)
            daemon.connect(address)
            daemon.send(request)
            daemon.recv(1)
    except OSError:
        return False
    return True


def listen(state_dir: Path) -> socket.socket:
    """Make the daemon's socket, in place of any old one."""
    path = state_dir / SOCKET_NAME
    path.unlink(missing_ok=True)
    with _address(state_dir) as address, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        path.chmod(0o600)
        listener.listen()
        listener.setblocking(False)
        return listener.dup()


@contextlib.contextmanager
def _address(state_dir: Path) -> Iterator[str]:
    """A short name for the socket, whose own path may be longer than the 107 bytes allowed."""
    folder = os.open(state_dir, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{folder}/{SOCKET_NAME}"
    finally:
        os.close(folder)

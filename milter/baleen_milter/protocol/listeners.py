"""The daemon's listening sockets, which the supervisor opens and its children inherit.

A socket that another process is serving is never taken over. Failures are `BaleenError`s.
"""

import contextlib
import errno
import socket
from collections.abc import Iterator
from pathlib import Path

from baleen_core.errors import BaleenError
from baleen_core.settings.endpoints import HostPort
from baleen_core.store.directory import sandbox_advice

BACKLOG = 1024
SOCKET_MODE = 0o666  # As with Postfix's own sockets, the folder decides who may connect.
FOLDER_MODE = 0o755


@contextlib.contextmanager
def listening(address: str | HostPort, setting: str) -> Iterator[socket.socket]:
    """Listen on a unix socket's path or a TCP address. `setting` is named in an error."""
    with contextlib.ExitStack() as stack:
        try:
            if isinstance(address, HostPort):
                listener = stack.enter_context(_tcp(address))
            else:
                listener = stack.enter_context(_unix(Path(address)))
        except OSError as error:
            where = address if isinstance(address, str) else f"{address.host}:{address.port}"
            cause = error.strerror or str(error)
            if isinstance(address, str):
                cause += sandbox_advice(error, Path(address).parent)
            raise BaleenError(f"cannot listen on {where} (setting `{setting}`): {cause}") from error
        # Several workers wake for each connection, and all but one find it gone.
        listener.setblocking(False)
        yield listener


def _tcp(address: HostPort) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    listener = socket.create_server(address, family=family, backlog=BACKLOG)
    # Connections inherit this. Without it, each added header waits for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextlib.contextmanager
def _unix(path: Path) -> Iterator[socket.socket]:
    if not path.parent.exists():
        path.parent.mkdir(parents=True)
        path.parent.chmod(FOLDER_MODE)
    _remove_if_stale(path)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen(BACKLOG)
        path.chmod(SOCKET_MODE)
        inode = path.stat().st_ino
        try:
            yield listener
        finally:
            with contextlib.suppress(OSError):
                if path.stat().st_ino == inode:
                    path.unlink()


def _remove_if_stale(path: Path) -> None:
    if not path.exists():
        return
    if not path.is_socket():
        raise OSError(errno.EEXIST, "it exists and is not a socket")
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        if probe.connect_ex(str(path)) != errno.ECONNREFUSED:
            raise OSError(errno.EADDRINUSE, "it is in use by another process")
    path.unlink()

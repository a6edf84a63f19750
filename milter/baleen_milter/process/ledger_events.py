"""What wakes the ledger's process: the workers' alarms, a report, a command or scrape, a stop."""

import contextlib
import os
import select
import socket
from pathlib import Path
from typing import NamedTuple

from inotify_simple import INotify, flags

from baleen_core.store.directory import SPOOL
from baleen_core.store.ledger import flushing

# A report is complete once it is renamed or, if Dovecot's hook left it, once it is made readable.
_REPORT_COMPLETE = flags.MOVED_TO | flags.ATTRIB


class Woken(NamedTuple):
    by_batch: bool  # of verdicts
    urgently: bool  # by a report, or by a user's own mail
    clients: list[socket.socket]  # the commands and scrapes that have just connected


class Events:
    """Waits for these events in one thread. Any other may call `watch` and `interrupt`."""

    def __init__(self, state_dir: Path, batch_alarm: int, urgent_alarm: int) -> None:
        self._state_dir = state_dir
        self._batch_alarm, self._urgent_alarm = batch_alarm, urgent_alarm
        self._socket_path = state_dir / flushing.SOCKET_NAME
        self._listener: socket.socket | None = None
        self._spool: INotify | None = None
        self._interruption = os.eventfd(0)
        self._sources = select.epoll()
        for descriptor in (self._interruption, batch_alarm, urgent_alarm):
            self._sources.register(descriptor, select.EPOLLIN)

    def watch(self) -> None:
        """Listen for commands and watch the spool. Call it again, as either may be deleted."""
        if self._listener is None or not self._socket_path.exists():
            old, self._listener = self._listener, flushing.listen(self._state_dir)
            self._sources.register(self._listener, select.EPOLLIN)
            if old:
                old.close()
        try:
            if self._spool is None:
                self._spool = INotify()
                self._sources.register(self._spool, select.EPOLLIN)
            self._spool.add_watch(self._state_dir / SPOOL, _REPORT_COMPLETE)
        except OSError as error:
            raise OSError(f"cannot watch the spool with inotify: {error.strerror}") from error

    def wait(self, seconds: float) -> Woken:
        """Sleep until something happens, or for that long."""
        ready = dict(self._sources.poll(max(seconds, 0)))
        by_report = bool(self._spool and self._spool.fileno() in ready and self._spool.read(0))
        clients = []
        if self._listener and self._listener.fileno() in ready:
            with contextlib.suppress(OSError):
                clients.append(self._listener.accept()[0])
        for alarm in ready.keys() & {self._batch_alarm, self._urgent_alarm}:
            os.eventfd_read(alarm)
        return Woken(self._batch_alarm in ready, by_report or self._urgent_alarm in ready, clients)

    def interrupt(self) -> None:
        """End this `wait` and every later one."""
        os.eventfd_write(self._interruption, 1)

    def close(self) -> None:
        if self._listener:
            self._listener.close()
            with contextlib.suppress(OSError):
                self._socket_path.unlink()
        if self._spool:
            self._spool.close()
        self._sources.close()
        os.close(self._interruption)

"""The supervisor's child processes, and the link over which it talks to each.

The supervisor sends either a new configuration or a bare ping, and the child answers each once it
has taken it. Closing the link tells the child to finish, so children also end when the supervisor
is killed.
"""

import contextlib
import logging
import os
import select
import signal
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NoReturn

logger = logging.getLogger(__name__)

MAX_DESCRIPTORS = 3
PING = ANSWER = b"."


class Link:
    """The child's end of its connection to the supervisor."""

    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel

    def configurations(
        self,
        healthy: Callable[[], bool] = lambda: True,
        tend: Callable[[], float | None] = lambda: None,
    ) -> Iterator[list[int]]:
        """Yield the files of each new configuration, until told to finish or no longer `healthy`.

        `tend` is called at each ping, and again after as many seconds as it returns.
        """
        while healthy():
            if not select.select([self._channel], [], [], tend())[0]:
                continue
            try:
                data, descriptors, _, _ = socket.recv_fds(self._channel, 1, MAX_DESCRIPTORS)
            except ConnectionError:
                return
            if not data:
                return
            if descriptors:
                yield descriptors
            for descriptor in descriptors:
                os.close(descriptor)
            with contextlib.suppress(ConnectionError):
                self._channel.send(ANSWER)

    def hang_up(self) -> None:
        """End `configurations` as if the supervisor had. Safe in a signal handler."""
        self._channel.shutdown(socket.SHUT_RD)


class Child:
    """A job, as the supervisor sees it, and the process that is doing it now, if any."""

    def __init__(self, name: str, job: Callable[[Link], None]) -> None:
        self.name = name
        self.pid: int | None = None
        self.channel: socket.socket | None = None
        self.started = self.asked = float("-inf")
        self.awaiting = False
        self.configuration = 0  # The number of the last one that it took.
        self._offered = 0
        self._job = job

    def start(self, close_inherited: Callable[[], None]) -> None:
        """Fork. The child first calls `close_inherited`, and then does its job."""
        self.started = time.monotonic()
        self.configuration = self._offered = 0
        self.awaiting = False
        self.channel, theirs = socket.socketpair()
        with theirs:
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            try:
                self.pid = os.fork()
                if self.pid == 0:
                    self._run_job(Link(theirs), close_inherited)
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def ask(self, configuration: int, descriptors: Sequence[int] = ()) -> None:
        """Send a configuration's files or, without any, a ping."""
        self.asked, self.awaiting, self._offered = time.monotonic(), True, configuration
        if self.channel:
            with contextlib.suppress(OSError):  # It has died, and is about to be reaped.
                socket.send_fds(self.channel, [PING], descriptors)

    def read_answer(self) -> None:
        """Read the answer that is waiting."""
        with contextlib.suppress(ConnectionError):
            if self.channel and self.channel.recv(1):
                self.awaiting, self.configuration = False, self._offered
                return
        self.hang_up()

    def hang_up(self) -> None:
        """Close the link, which tells the child to finish."""
        if self.channel:
            self.channel.close()
            self.channel = None

    def kill(self) -> None:
        if self.pid:
            os.kill(self.pid, signal.SIGKILL)

    def reap(self) -> int | None:
        """Return the exit code if the process has just ended: negative for a signal."""
        if not self.pid:
            return None
        pid, status = os.waitpid(self.pid, os.WNOHANG)
        if not pid:
            return None
        self.pid, self.configuration = None, 0
        self.hang_up()
        return os.waitstatus_to_exitcode(status)

    def _run_job(self, link: Link, close_inherited: Callable[[], None]) -> NoReturn:
        try:
            # libmilter waits for these three, and stops at once on any of them. Linux gives a
            # signal to the main thread first, so it goes no further if that thread takes it.
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            signal.signal(signal.SIGTERM, lambda *_: link.hang_up())
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_SETMASK, [])
            close_inherited()
            self._job(link)
        except BaseException:
            logger.exception("%s failed", self.name)
            os._exit(1)
        os._exit(0)  # The supervisor's clean-up, which this process inherited, must not run.

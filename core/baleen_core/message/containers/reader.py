"""Starting, replacing and ending the confined reader, from the caller's side.

Nothing is started until a message needs it. The reader ends with its caller.
"""

import logging
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

from baleen_core.files import memory_file
from baleen_core.message.containers.channel import Channel, Record

logger = logging.getLogger(__name__)

# A reader's work is limited by its CPU time, so that a busy host reads as much as an idle one.
# This much waiting means that it has been stopped or subverted.
PATIENCE_SECONDS = 10.0
RETRY_SECONDS = 60.0
ATTACHMENTS_IN_A_LIFE = 100
_PASSED_ON = ("PATH", "LD_LIBRARY_PATH", "LIBARCHIVE")  # The rest may hold secrets.


class Reader:
    """The handle on a confined reader and on its parent. One thread at a time may use it."""

    def __init__(self) -> None:
        self.fault = ""  # why the last start failed, if it did
        self._parent: subprocess.Popen[bytes] | None = None
        self._requests: socket.socket | None = None
        self._channel: Channel | None = None
        self._uses = 0
        self._next_try = 0.0

    def channel(self) -> Channel | None:
        """The way to a reader that waits for an attachment, or None if none will start."""
        if self._uses >= ATTACHMENTS_IN_A_LIFE:
            self.replace()
        if self._channel is None and time.monotonic() >= self._next_try:
            self._start()
        self._uses += 1
        return self._channel

    def replace(self) -> None:
        """Let this reader go. The next attachment gets a new one."""
        if self._channel:
            self._channel.close()
        self._channel, self._uses = None, 0

    def disown(self) -> None:
        """Close this process's ends. After a fork, the reader is still the other process's."""
        self.replace()
        if self._requests:
            self._requests.close()
        self._requests = None

    def kill(self) -> str:
        """End the reader and its parent. Returns the last line of any error that they wrote."""
        self.disown()
        if (parent := self._parent) is None:
            return ""
        self._parent = None
        with suppress(ProcessLookupError):
            os.killpg(parent.pid, signal.SIGKILL)
        return parent.communicate()[1].decode(errors="replace").strip().rpartition("\n")[2]

    def _start(self) -> None:
        had_parent = self._parent is not None
        try:
            self._fork_reader(self._requests or self._start_parent())
            self.fault = ""
        except OSError as error:
            self.fault = self.kill() or str(error)
            if had_parent:  # Something has killed it.
                self._start()
            else:
                self._next_try = time.monotonic() + RETRY_SECONDS
                logger.error("PDFs and archives go unread, as their reader fails: %s", self.fault)

    def _start_parent(self) -> socket.socket:
        environment = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
        paths = (os.path.abspath(path) for path in sys.path if path)  # noqa: PTH100
        environment |= {"PYTHONPATH": os.pathsep.join(paths), "LC_ALL": "C.UTF-8"}
        self._requests, theirs = socket.socketpair()
        with theirs:
            self._parent = subprocess.Popen(
                [sys.executable, "-S", "-P", "-m", __package__],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                cwd="/",
                env=environment,
                start_new_session=True,
            )
        return self._requests

    def _fork_reader(self, requests: socket.socket) -> None:
        ours, theirs = socket.socketpair()
        ours.settimeout(PATIENCE_SECONDS)
        self._channel = Channel(ours, file := memory_file(b""))
        with theirs:
            socket.send_fds(requests, [b"."], [theirs.fileno(), file])
        if self._channel.receive(0)[0] != Record.READY:
            raise ConnectionError("it gave a wrong answer")

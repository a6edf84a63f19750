"""What every private server has: a scratch directory, child processes, a log, and clean-up.

A subclass implements `_start`. Leaving the `with` block, or failing to enter it, stops the
processes and removes the directory.
"""

import collections
import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

from rigs import ServerError

LOOPBACK = "127.0.0.1"
PATIENCE = 60.0  # Seconds. A guard against hangs, generous enough for a loaded machine.
POLL_INTERVAL = 0.02
LOG_TAIL = 4000

_recent_ports: collections.deque[int] = collections.deque(maxlen=100)


def free_port() -> int:
    """Not one of the last few, on which a server may be about to listen."""
    while True:
        with socket.socket() as probe:
            probe.bind((LOOPBACK, 0))
            port = int(probe.getsockname()[1])
        if port not in _recent_ports:
            _recent_ports.append(port)
            return port


def accepts(address: int | Path) -> bool:
    """Whether something listens on this loopback port or unix socket."""
    if isinstance(address, Path):
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(address)) == 0
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, address)) == 0


class Server:
    directory: Path
    processes: list[subprocess.Popen[bytes]]

    def __enter__(self) -> Self:
        # Not pytest's tmp_path: other users must get through, and socket paths must be short.
        prefix = f"baleen-{type(self).__name__.lower()}-"
        self.directory = Path(tempfile.mkdtemp(prefix=prefix, dir="/tmp"))
        self.directory.chmod(0o755)
        self.processes = []
        with contextlib.ExitStack() as failure:
            failure.callback(self.__exit__)
            self._start()
            failure.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
        shutil.rmtree(self.directory, ignore_errors=True)

    def _start(self) -> None:
        raise NotImplementedError

    @property
    def log_path(self) -> Path:
        return self.directory / "log"

    def log(self) -> str:
        return self.log_path.read_text(errors="replace") if self.log_path.exists() else ""

    def spawn(
        self, command: Sequence[str | Path], environment: Mapping[str, str] | None = None
    ) -> subprocess.Popen[bytes]:
        """Start a foreground process in a process group of its own, with its output in the log."""
        with self.log_path.open("ab") as log:
            process = subprocess.Popen(
                command,
                env=environment,
                cwd=self.directory,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=0,
            )
        self.processes.append(process)
        return process

    def wait_for(
        self, condition: Callable[[], object], what: str, timeout: float = PATIENCE
    ) -> None:
        """Poll until the condition holds. Raise ServerError if time runs out or the server ends."""
        deadline = time.monotonic() + timeout
        while not condition():
            ended = any(process.poll() is not None for process in self.processes)
            if ended or time.monotonic() > deadline:
                if condition():
                    return
                cause = "ended" if ended else "timed out"
                name = type(self).__name__
                raise ServerError(f"{name} {cause} before {what}:\n{self.log()[-LOG_TAIL:]}")
            time.sleep(POLL_INTERVAL)

    def stop(self) -> None:
        """Stop the processes, last started first, and whatever children they leave behind."""
        while self.processes:
            process = self.processes.pop()
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(PATIENCE)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

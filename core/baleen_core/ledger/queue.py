"""The way from the daemon's workers to the ledger: a pipe that never makes a worker wait.

Each verdict is one line, short enough for the kernel to write whole, so any number of processes
and threads may record at once. When the pipe is full the verdict is dropped, not the mail.
"""

import contextlib
import fcntl
import os
import re
import time

import msgspec

from baleen_core.ledger.digest import text_digest

PIPE_BYTES = 1024 * 1024
MAX_QUEUE_ID = 64
POLICY = "policy"  # in place of a model's id, where a list or GTUBE decided
_ID = re.compile(r"[0-9a-f]{32}")
_TIME_DIGITS = 9
_RANDOM_DIGITS = 23


class Verdict(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """What the daemon decided about one message. `digest` is of the body, and not yet keyed."""

    id: str
    queue_id: str
    time: float
    score: float
    spam: bool
    action: str
    model: str
    digest: bytes
    audit_probability: float


def new_id(now: float | None = None) -> str:
    """Return an id that can't be guessed. It starts with the time, so the ledger only appends."""
    return first_id(time.time() if now is None else now) + os.urandom(12).hex()[:_RANDOM_DIGITS]


def first_id(moment: float) -> str:
    """Return the string that sorts between the ids made before `moment` and those made since."""
    return f"{max(int(moment), 0):0{_TIME_DIGITS}x}"


def is_id(text: str) -> bool:
    """Tell whether `text` has the form of an id."""
    return _ID.fullmatch(text) is not None


def id_time(verdict_id: str) -> int:
    """Return the second in which an id was made."""
    return int(verdict_id[:_TIME_DIGITS], 16)


def id_chance(verdict_id: str) -> float:
    """Return the random part of an id as a number from 0 to 1."""
    return int(verdict_id[_TIME_DIGITS:], 16) / float(16**_RANDOM_DIGITS)


class VerdictQueue:
    """Make it before forking. Workers call `record`, and the one service calls `take`."""

    def __init__(self) -> None:
        self._reader, self._writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        with contextlib.suppress(OSError):  # Over the user's quota: the default size still works.
            fcntl.fcntl(self._writer, fcntl.F_SETPIPE_SZ, PIPE_BYTES)

    def record(
        self,
        *,
        id: str,
        queue_id: str,
        score: float,
        spam: bool,
        action: str,
        model: str,
        body: bytes | bytearray,
        audit_probability: float,
    ) -> bool:
        """Queue a verdict at once, or return False."""
        verdict = Verdict(
            id=id,
            queue_id=queue_id[:MAX_QUEUE_ID].encode("unicode_escape").decode(),
            time=time.time(),
            score=float(score),
            spam=bool(spam),
            action=str(action),
            model=model,
            digest=text_digest(body),
            audit_probability=float(audit_probability),
        )
        try:
            os.write(self._writer, msgspec.json.encode(verdict) + b"\n")
        except OSError:
            return False
        return True

    def take(self) -> bytes:
        """Return the lines that are waiting, if any."""
        try:
            return os.read(self._reader, PIPE_BYTES)
        except BlockingIOError:
            return b""

    def close(self) -> None:
        """Close this process's ends of the pipe."""
        os.close(self._reader)
        os.close(self._writer)

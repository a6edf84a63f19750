"""Passing a message's containers to the reader, within one budget of time, and noting its answers.

An attachment that crashes the reader, or takes too much time or memory, costs only what was not
yet read of it. The message's `limits` then have "attachments".
"""

import os
import threading
import time

from baleen_core.message import kinds
from baleen_core.message.containers import zips
from baleen_core.message.containers.channel import Channel, Record
from baleen_core.message.containers.reader import PATIENCE_SECONDS, Reader
from baleen_core.message.encodings import from_base64_ignoring_padding
from baleen_core.message.limits import (
    MAX_CONTAINERS,
    MAX_FOUND_BYTES,
    MAX_READER_SECONDS,
    MAX_ZIP_NAME_BYTES,
)
from baleen_core.message.mime import Inside, Part

LIMIT = "attachments"
# While others wait, an attachment may take at most this share of the time that is left, and of the
# room for what is found. Most take far less, and leave it to the next.
SHARES = 3
MIN_SECONDS = 0.005
LONGEST_NAME = 255  # that a file system takes
NAME_COST = 16  # what listing a name costs, in bytes

_reader, _lock = Reader(), threading.Lock()


def _after_fork() -> None:
    global _reader, _lock
    _reader.disown()
    _reader, _lock = Reader(), threading.Lock()


os.register_at_fork(after_in_child=_after_fork)


def look_inside(parts: list[Part], limits: set[str]) -> None:
    """Fill in `inside` for each part that is a container."""
    waiting = [part for part in parts if part.kind in kinds.CONTAINERS]
    if not waiting:
        return
    # Archives are quick to list, and a program in one matters most.
    waiting.sort(key=lambda part: (part.kind == "pdf", len(part.body)))
    with _lock:
        whole = _read(waiting[:MAX_CONTAINERS])
    if unfinished := [part for number, part in enumerate(waiting) if number not in whole]:
        limits.add(LIMIT)
        _list_zips(unfinished)


def _read(parts: list[Part]) -> set[int]:
    """Have the reader read these parts. Return the numbers of those that it read to their end."""
    whole, seconds, room = set(), MAX_READER_SECONDS, MAX_FOUND_BYTES
    for number, part in enumerate(parts):
        if seconds < MIN_SECONDS or (channel := _reader.channel()) is None:
            break
        shares = min(len(parts) - number, SHARES)
        job = _Job(seconds / shares, room // shares)
        part.inside = job.found
        try:
            with channel.lending(part.body):
                job.run(channel, part)
        except TimeoutError:
            _reader.kill()
            break
        except (OSError, ValueError):
            _reader.replace()
        except BaseException:
            _reader.replace()  # Or the next message would get the rest of this one's answer.
            raise
        seconds, room = seconds - job.seconds, room - job.bytes_used
        if job.is_whole:
            whole.add(number)
    return whole


def _list_zips(parts: list[Part]) -> None:
    """List the names in the zips that the reader did not finish.

    Otherwise using up the reader's limits would get a program through in a plain zip.
    """
    room = MAX_ZIP_NAME_BYTES
    for part in parts:
        if part.kind != "archive":
            continue
        data = part.body.tobytes()
        if part.encoding.startswith(b"base64"):
            data = from_base64_ignoring_padding(data)
        part.inside = part.inside or Inside()
        for name in zips.names(part.file_name, data):
            part.inside.names.append(name[-LONGEST_NAME:])
            room -= min(len(name), LONGEST_NAME) + NAME_COST
            if room < 0:
                return


def fault() -> str:
    """Why containers can't be read on this host, or "" if they can."""
    with _lock:
        _reader.channel()
        return _reader.fault


class _Job:
    """The reading of one attachment. Nothing that the reader says is trusted to be in bounds."""

    def __init__(self, seconds: float, max_bytes: int) -> None:
        self.found = Inside()
        self.seconds = seconds  # what it may take, and once it is done, what it took
        self.bytes_used = 0
        self.is_whole = False
        self._max_bytes = max_bytes

    def run(self, channel: Channel, part: Part) -> None:
        channel.send_together(
            [
                (Record.SECONDS, str(self.seconds).encode()),
                (Record.FILE_NAME, part.file_name.encode(errors="replace")),
                (Record.ENCODING, part.encoding),
                (Record.BODY_SIZE, str(len(part.body)).encode()),
            ]
        )
        found, is_cut, deadline = self.found, False, time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            kind, content = channel.receive(self._max_bytes - self.bytes_used)
            self.bytes_used += len(content) + 1
            text = content.decode(errors="replace")
            match kind:
                case Record.NAMES:
                    found.names += text.split("\n")
                case Record.PLAIN_NAMES:
                    found.plain_names.update(text.split("\n"))
                case Record.PAGE:
                    found.pages.append(text)
                case Record.LINKS:
                    found.links += text.split("\n")
                case Record.DONE:
                    self.seconds, self.is_whole = min(self.seconds, abs(float(text))), not is_cut
                    return
                case _:
                    is_cut = True
        raise TimeoutError

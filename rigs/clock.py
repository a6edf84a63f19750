"""A clock that running programs share, and that can jump from day to day."""

import os
import struct
import time
from pathlib import Path

DAY_SECONDS = 86_400
_SHIFTED = Path(__file__).with_name("shifted")


class Clock:
    """Day 0 is tomorrow, and each day starts at noon, so that none ends by itself."""

    def __init__(self, folder: Path) -> None:
        self._path, self._true = folder / "clock", time.time
        self._path.write_bytes(bytes(8))
        self._first_noon = (self._true() // DAY_SECONDS + 1.5) * DAY_SECONDS
        self.set_day(0)

    def set_day(self, day: int) -> None:
        self._shift = round(self._first_noon + day * DAY_SECONDS - self._true())
        with self._path.open("r+b") as file:
            file.write(struct.pack("q", self._shift))

    def time(self) -> float:
        return self._true() + self._shift

    def environment(self, code: str = "") -> dict[str, str]:
        """For a program that is to follow this clock. `code` is another release's PYTHONPATH."""
        path = filter(None, [str(_SHIFTED), code or os.environ.get("PYTHONPATH")])
        return {"PYTHONPATH": os.pathsep.join(path), "CLOCK_FILE": str(self._path)}

"""A scratch copy of main.cf and master.cf, which `postconf` reads and edits for us.

A key is the name of a setting in main.cf, or SERVICE/TYPE/NAME for an -o option in master.cf.
"""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from baleen_trainer.admin.doctor.host import output_of
from baleen_trainer.admin.doctor.postconf import (
    Service,
    parse_settings,
    smtp_services,
    without_blanks,
)

FILES = ("main.cf", "master.cf")


def files_in(folder: Path) -> dict[str, bytes]:
    return {name: (folder / name).read_bytes() for name in FILES}


class Draft:
    def __init__(self, postconf: str, folder: Path) -> None:
        self._postconf = postconf
        self._folder = folder

    def files(self) -> dict[str, bytes]:
        return files_in(self._folder)

    def services(self) -> list[Service]:
        return smtp_services(self._postconf, self._backdated_folder())

    def values(self, *, expanded: bool = False) -> dict[str, str]:
        """Every value that the files set."""
        flags = ("-x",) if expanded else ()
        return parse_settings(self._run("-n", *flags) + self._run("-P", *flags))

    def set(self, key: str, value: str | None) -> None:
        """Set a key of main.cf, or a service's option in master.cf. None unsets it."""
        if value is None:
            self._run("-PX" if "/" in key else "-X", key)
        elif "/" in key:
            self._run("-Pe", f"{key}={without_blanks(value)}")  # All that we set there are lists.
        else:
            self._run("-e", f"{key}={value}")

    def _run(self, *arguments: str) -> str:
        return output_of(self._postconf, "-c", self._backdated_folder(), *arguments)

    def _backdated_folder(self) -> Path:
        """Backdate main.cf, and return its folder. Postfix's programs wait while it is new."""
        os.utime(self._folder / "main.cf", (0, 0))
        return self._folder


@contextlib.contextmanager
def draft_of(postconf: str, files: Mapping[str, bytes]) -> Iterator[Draft]:
    with tempfile.TemporaryDirectory() as folder:
        for name in FILES:
            Path(folder, name).write_bytes(files[name])
        yield Draft(postconf, Path(folder))

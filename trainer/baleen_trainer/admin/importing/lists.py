"""What an import has found so far, and writing it into the site's list files."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from baleen_core.errors import BaleenError
from baleen_core.settings import list_files
from baleen_core.settings.rules import PatternRule

Side = Literal["allow", "block"]


@dataclass
class Imported:
    """The list entries and the rules that an import found.

    `left` and `changed` are for the user: lines not carried over, and not carried exactly.
    """

    entries: dict[Side, list[str]] = field(default_factory=lambda: {"allow": [], "block": []})
    rules: list[PatternRule] = field(default_factory=list)
    left: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)


def new_to(path: Path, entries: list[str]) -> list[str]:
    """The entries that the file lacks. Raise BaleenError if it has a fault."""
    there = list_files.read(path) if path.exists() else list_files.Contents()
    if there.faults:
        raise BaleenError(f"{there.faults[0]}; mend that first")
    if path.exists() and b"\0" in path.read_bytes():
        raise BaleenError(f"{path}: not UTF-8 text; save it as UTF-8")
    known = there.senders | there.networks
    return [entry for entry in dict.fromkeys(entries) if entry not in known]


def append(path: Path, entries: list[str]) -> None:
    """Add lines to a file, which keeps its owner and mode. Anyone may read a new one."""
    if not path.exists():
        path.touch()
        path.chmod(0o644)
    gap = "\n" if entries and path.read_bytes()[-1:] not in (b"", b"\n") else ""
    with path.open("a", encoding="utf-8") as file:
        file.write(gap + "".join(f"{entry}\n" for entry in entries))

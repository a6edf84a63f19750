"""Allow and block lists in plain files: a sender or a network to a line, and comments after "#".

`read` never raises. It gives the lines that it could use, and names the others.
"""

import ipaddress
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import webencodings

from baleen_core.settings.forms import SENDER

_COMMENT = re.compile(r"(?:^|\s)#.*")
_NAMED = re.compile(r"[^<>@]*<([^<>]+)>")
_NUMERIC = re.compile(r"[\d./]+|[\da-f]*:[\da-f:./]+")


class Contents(NamedTuple):
    senders: frozenset[str] = frozenset()
    networks: frozenset[str] = frozenset()
    faults: tuple[str, ...] = ()


def read(path: Path) -> Contents:
    entries, faults = set(), []
    try:
        if path.exists() and not path.is_file():  # Opening a pipe would never return.
            return Contents(faults=(f"{path}: not a plain file",))
        for number, line in lines(path):
            try:
                entries.add(entry_of(line))
            except ValueError as error:
                faults.append(f"{path}:{number}: {error}")
    except OSError as error:
        faults.append(f"{path}: {error.strerror}")
    networks = frozenset(filter(_NUMERIC.fullmatch, entries))
    return Contents(frozenset(entries - networks), networks, tuple(faults))


def lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that hold more than a comment, each with its number."""
    text, _ = webencodings.decode(path.read_bytes(), "utf-8")
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if line := _COMMENT.sub("", line).strip():
            yield number, line


def entry_of(text: str) -> str:
    """A sender or a network as the settings write it. Raises `ValueError`."""
    if "\ufffd" in text:
        raise ValueError("not UTF-8 text; save the file as UTF-8")
    entry = text.strip(",; \t").lower().replace("mailto:", "")
    named = _NAMED.fullmatch(entry)
    entry = (named[1] if named else entry.strip("\"'[]")).removesuffix(".")
    if _NUMERIC.fullmatch(entry):
        return str(ipaddress.ip_network(entry))
    entry = f"*{entry}" if entry.startswith("@") else entry.replace("*@*.", "*.")
    # A lone word is far more often a heading than a top-level domain.
    if not SENDER.fullmatch(entry) or "." not in entry.rpartition("@")[2] or entry[-1].isdigit():
        raise ValueError(
            f"{text[:100]!r} is not one entry like ann@example.org, example.org, *@example.org, "
            "*.example.org or 192.0.2.0/24"
        )
    return entry

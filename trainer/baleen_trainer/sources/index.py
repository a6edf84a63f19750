"""TREC indexes: a line `ham PATH` or `spam PATH` for each message, in order of arrival.

An entry is exactly one message, whatever it holds. A line that is no entry stops the run before
any mail is read, since a label that was guessed at would be learned.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from baleen_core.errors import BaleenError
from baleen_trainer.sources import streams
from baleen_trainer.sources.containers import Mail, Skip, reason_for
from baleen_trainer.sources.disk import Place, size_of
from baleen_trainer.sources.preamble import without_preamble

_ENTRY = re.compile(rb"(ham|spam)[ \t]+([^\x00]+)", re.IGNORECASE)


def read_index(path: Path, skip: Skip) -> Iterator[Mail]:
    return _messages(list_index(path), skip)


def list_index(path: Path) -> list[tuple[Path, bool]]:
    """Return each entry's file, and whether it is spam."""
    try:
        with Place(path, may_be_pipe=True).open() as file:
            lines = streams.read_whole(file, b"").removeprefix(b"\xef\xbb\xbf").splitlines()
    except streams.READ_ERRORS as error:
        raise BaleenError(f"cannot read the index {path}: {reason_for(error)}") from error
    entries = []
    folder = path.parent
    for number, line in enumerate(map(bytes.strip, lines), start=1):
        if not line or line.startswith(b"#"):
            continue
        entry = _ENTRY.fullmatch(line)
        if entry is None:
            found = "UTF-16 text; save it as UTF-8" if b"\x00" in line else repr(line[:60])[1:]
            raise BaleenError(
                f"{path}, line {number}: expected `ham PATH` or `spam PATH`, found {found}"
            )
        entries.append((folder / os.fsdecode(entry[2]), entry[1].lower() == b"spam"))
    return entries


def _messages(entries: list[tuple[Path, bool]], skip: Skip) -> Iterator[Mail]:
    for path, spam in entries:
        try:
            raw = read_unpacked(Place(path))
        except (*streams.READ_ERRORS, streams.ExpansionError) as error:
            skip(str(path), reason_for(error))
        else:
            yield Mail(str(path), without_preamble(raw), spam)


def read_unpacked(place: Place) -> bytes:
    """Return the content of one file, which may be compressed."""
    with place.open() as file:
        head = file.read(streams.BLOCK_BYTES)
        blocks = streams.decompress(file, head)
        if blocks is None:
            return streams.read_whole(file, head)
        return streams.read_whole(streams.Allowance(size_of(file)).meter(blocks), b"")

"""A table's cells as text, whichever format they came from."""

from collections.abc import Sequence
from dataclasses import dataclass

MAX_CELLS = 100_000_000
MISSING = frozenset({"", "?", "-", "na", "n/a", "#n/a", "nan", "null", "none"})


class TableError(Exception):
    """The text says what is wrong with a table, and where."""


@dataclass(frozen=True, eq=False)
class Column:
    name: str  # "" if the table has no header
    position: int
    cells: Sequence[str]


@dataclass(frozen=True)
class Grid:
    columns: list[Column]
    lines: list[int]  # where in the file each row is
    separator: str

    def fault(self, column: Column, row: int, problem: str) -> TableError:
        name = repr(column.name[:40]) if column.name else column.position
        value = column.cells[row].strip()[:40]
        return TableError(f"line {self.lines[row]}, column {name}: {value!r} {problem}")


def make_grid(names: list[str], rows: list[list[str]], lines: list[int], separator: str) -> Grid:
    if not rows:
        raise TableError("it has no rows of data")
    for row, line in zip(rows, lines, strict=True):
        if len(row) != len(names):
            raise TableError(f"line {line} has {len(row)} values, and {len(names)} were expected")
    columns = [
        Column(" ".join(name.split()), position, cells)
        for position, (name, cells) in enumerate(
            zip(names, zip(*rows, strict=True), strict=True), 1
        )
        if any(map(str.strip, cells))
    ]
    return Grid(columns, lines, separator)

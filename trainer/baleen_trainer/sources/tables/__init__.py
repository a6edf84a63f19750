"""Tables of numbers with a label for each row: CSV, ARFF and Spambase's own layout.

The separator, the header, the id column and the label column are worked out from the content.
Where that would take a guess, `read_table` raises BaleenError with the line and the value.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import webencodings
from numpy.typing import NDArray

from baleen_core.errors import BaleenError
from baleen_trainer.sources import streams
from baleen_trainer.sources.containers import reason_for
from baleen_trainer.sources.disk import Place
from baleen_trainer.sources.index import read_unpacked
from baleen_trainer.sources.tables import arff, delimited, layout, numbers, spambase
from baleen_trainer.sources.tables.grid import Grid, TableError


@dataclass(frozen=True)
class Table:
    names: list[str]
    rows: NDArray[np.float64]
    labels: NDArray[np.bool_]  # true for spam; in a table of spam against phishing, for phishing
    left_out: tuple[str, ...] = ()  # the columns taken for ids or remarks


def read_table(path: Path | str) -> Table:
    try:
        data = read_unpacked(Place(Path(path), may_be_pipe=True))
    except (*streams.READ_ERRORS, streams.ExpansionError) as error:
        raise BaleenError(f"cannot read the table {path}: {reason_for(error)}") from error
    try:
        return _table(_grid(data))
    except TableError as error:
        raise BaleenError(f"cannot read the table {path}: {error}") from error


def _grid(data: bytes) -> Grid:
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise TableError("it is a spreadsheet or a zip file; save it as CSV, or unpack it")
    text: str = webencodings.decode(data, "utf-8")[0]
    if "\x00" in text:
        raise TableError("it is not UTF-8 text; save it as CSV in UTF-8")
    return arff.parse(text) if arff.is_arff(text) else delimited.parse(text)


def _table(grid: Grid) -> Table:
    label = layout.label_column(grid)
    labels = layout.read_labels(label, grid)
    columns = layout.without_ids([column for column in grid.columns if column is not label])
    columns = [column for column in columns if not layout.repeats_labels(column, labels)]
    if not columns:
        raise TableError("it has no column of numbers beside the label")
    rows = numbers.read_numbers(columns, grid)
    names = [column.name or f"column {number}" for number, column in enumerate(columns, start=1)]
    names = _distinct(spambase.rename(names, rows))
    order = spambase.usual_order(names)
    unused = sorted(set(grid.columns) - {label, *columns}, key=lambda column: column.position)
    return Table(
        [names[index] for index in order],
        rows.take(order, axis=1),
        labels,
        tuple(column.name or f"column {column.position}" for column in unused),
    )


def _distinct(names: list[str]) -> list[str]:
    seen: dict[str, None] = {}
    for number, name in enumerate(names, start=1):
        seen[f"{name} (column {number})" if name in seen else name] = None
    return list(seen)

"""Turn cells into numbers, with a decimal point or a decimal comma, but never by a guess."""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from baleen_trainer.sources.tables.grid import MISSING, Column, Grid

_NUMERIC = re.compile(r"\s*'?[-+\u2212]?[.,]?\d[\d.,'\u2019\s]*+(?:[eE][-+]?\d+)?\s*")
_GROUP_MARK = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))")
# Both 1,234 and 1.234 may be a thousand or a little over one.
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_WITH_DECIMAL = {
    ".": re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:,\d{3})+|\d*)(?:\.\d*)?(?:[eE][-+]?\d+)?"),
    ",": re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:\.\d{3})+|\d*)(?:,\d*)?(?:[eE][-+]?\d+)?"),
}
_TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_LARGEST = float(np.finfo(np.float32).max)  # scikit-learn's trees work in single precision


def looks_numeric(cell: str) -> bool:
    return _NUMERIC.fullmatch(cell) is not None


def read_numbers(columns: list[Column], grid: Grid) -> NDArray[np.float64]:
    # A table of counts has millions of cells but few distinct ones, so each is read once.
    distinct: set[str] = set().union(*(column.cells for column in columns))
    spellings = {cell: _tidy(cell) for cell in distinct}
    decimal = _decimal_mark(set(spellings.values()), grid.separator)
    values = {cell: _number(text, decimal) for cell, text in spellings.items()}
    rows = np.empty((len(grid.lines), len(columns)))
    for index, column in enumerate(columns):
        rows[:, index] = np.fromiter(map(values.__getitem__, column.cells), float, len(rows))
    faulty = ~(np.abs(rows) <= _LARGEST)
    if faulty.any():
        row, index = divmod(int(faulty.argmax()), len(columns))
        raise grid.fault(columns[index], row, _problem(spellings[columns[index].cells[row]]))
    return rows


def whole_numbers(cells: Sequence[str], decimal: str) -> list[int] | None:
    """The cells' values if all are whole, be they written 7, 7.0, 7e3 or 7,000."""
    values = [_number(_tidy(cell), decimal) for cell in cells]
    return list(map(int, values)) if all(map(float.is_integer, values)) else None


def is_ambiguous(cell: str) -> bool:
    return _AMBIGUOUS.fullmatch(_tidy(cell)) is not None


def _tidy(cell: str) -> str:
    return _GROUP_MARK.sub("", cell.strip().strip("'").replace("\u2212", "-")).lower()


def _decimal_mark(spellings: set[str], separator: str) -> str | None:
    """Return the mark that the table's unambiguous numbers use, or None if they don't tell."""
    votes = list(_votes(spellings))
    if votes:
        return max(".,", key=votes.count)
    has_comma = any("," in text for text in spellings)
    return None if has_comma or separator == ";" else "."


def _votes(spellings: set[str]) -> Iterator[str]:
    for text in spellings:
        marks = [mark for mark, form in _WITH_DECIMAL.items() if form.fullmatch(text)]
        if len(marks) == 1:
            yield marks[0]


def _number(text: str, decimal: str | None) -> float:
    if text in _TRUTH:
        return _TRUTH[text]
    if decimal is None and _AMBIGUOUS.fullmatch(text):
        return math.nan
    if not _WITH_DECIMAL[decimal or "."].fullmatch(text):
        return math.nan
    plain = text.replace(".", "").replace(",", ".") if decimal == "," else text.replace(",", "")
    try:
        return float(plain)
    except ValueError:
        return math.nan


def _problem(text: str) -> str:
    if text in MISSING:
        return "is a missing value; fill it in or delete the row"
    if _AMBIGUOUS.fullmatch(text):
        return "is ambiguous; save the table with commas, decimal points and no thousands marks"
    if looks_numeric(text):
        return "is too large, or is not written like the table's other numbers"
    return "is not a number"

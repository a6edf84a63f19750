"""CSV and its kin: find the separator, and the data among titles, headers and notes."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from baleen_trainer.sources.tables.grid import MISSING, Grid, TableError, make_grid
from baleen_trainer.sources.tables.numbers import looks_numeric

# Commas come late because they may be decimal commas, and spaces last because they may be padding.
_SEPARATORS = "\t;|, "
_SAMPLE_ROWS = 200
_EXCEL_HINT = re.compile(r'"?sep=.?"?')

Row = tuple[int, list[str]]  # a line number, and the cells on it


def parse(text: str) -> Grid:
    text = text.rstrip("\x1a")  # DOS's end-of-file mark
    separator, width = _separator(text)
    rows = list(_rows(text, separator))
    while rows and _is_note(rows[-1][1], width):
        rows.pop()
    start = next((n for n, (_, cells) in enumerate(rows) if not _is_note(cells, width)), 0)
    del rows[:start]
    # A title with a comma in it is still shorter than the header that follows.
    while (
        len(rows) > 2
        and len(rows[0][1]) < width
        and _is_header(rows[1][1], rows[2][1], rows[-1][1])
    ):
        del rows[0]
    names = [""] * width
    if len(rows) > 1 and _is_header(rows[0][1], rows[1][1], rows[-1][1]):
        header = rows[0][1]
        rows = [row for row in rows if row[1] != header]  # joined files repeat it
        # R leaves the column of row names out of the header.
        names = ["", *header] if len(header) == width - 1 and header[0] else header
        if len(header) == width - 1 and all(not cells[-1].strip() for _, cells in rows):
            names = [*header, ""]
    width = min(width, len(names))
    return make_grid(
        _trim(names, width),
        [_trim(cells, width) for _, cells in rows],
        [line for line, _ in rows],
        separator,
    )


def _rows(text: str, separator: str) -> Iterator[Row]:
    lines = (_content(line, separator) for line in io.StringIO(text, newline=None))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield reader.line_num, cells
    except csv.Error as error:
        raise TableError(f"line {reader.line_num}: {error}; is a quote left open?") from error


def _content(line: str, separator: str) -> str:
    if line.startswith("sep=") and _EXCEL_HINT.match(line):
        return ""
    if line.startswith("#") and line.count(separator) < 2:
        return ""
    return line.strip() if separator == " " else line


def _separator(text: str) -> tuple[str, int]:
    """Return the first separator that cuts most rows into the same number of cells."""
    for separator in _SEPARATORS:
        try:
            sample = [cells for _, cells in islice(_rows(text, separator), _SAMPLE_ROWS)]
        except TableError:
            continue
        widths = Counter(len(cells) for cells in sample if any(map(looks_numeric, cells)))
        del widths[1]
        if widths and 2 * widths.total() >= min(len(sample), _SAMPLE_ROWS) - 4:
            return separator, widths.most_common(1)[0][0]
    raise TableError(
        "found no rows of numbers separated by commas, semicolons, tabs, bars or spaces"
    )


def _is_note(cells: list[str], width: int) -> bool:
    """A title or a footnote: words in the first few cells, and nothing in the others."""
    filled = [cell for cell in cells if cell.strip()]
    return not looks_numeric(filled[0]) and (len(filled) == 1 or 2 * len(filled) < width)


def _is_header(first: list[str], second: list[str], last: list[str]) -> bool:
    counting = [cell.strip() for cell in first if cell.strip().isdecimal()]
    for origin in (0, 1):  # pandas numbers the columns of a table that came without a header
        numbered = counting == [str(n + origin) for n in range(len(counting))]
        if numbered and len(counting) >= max(4, len(first) - 2):
            return True
    words = [
        not looks_numeric(name) and name.strip().lower() not in MISSING
        for name, *below in zip(first, second, last, strict=False)
        if any(map(looks_numeric, below))
    ]
    return 2 * sum(words) > len(words)


def _trim(cells: list[str], width: int) -> list[str]:
    """Drop the empty cells that a separator at the end of a line makes."""
    if len(cells) > width and not any(map(str.strip, cells[width:])):
        return cells[:width]
    return cells

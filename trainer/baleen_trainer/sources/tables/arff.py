"""WEKA's ARFF, dense and sparse. SciPy's reader takes neither sparse rows nor string columns."""

import re

from baleen_trainer.sources.tables.grid import MAX_CELLS, Grid, TableError, make_grid

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_START = re.compile(r"^[ \t]*@(?:relation|attribute)\s", re.IGNORECASE | re.MULTILINE)
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_VALUE = re.compile(rf"{_QUOTED}|%.*|[^\s,%]+")
_WEIGHT = re.compile(r",\s*\{[\d.]+\}$")


def is_arff(text: str) -> bool:
    return _START.search(text.replace("\r", "\n")) is not None


def parse(text: str) -> Grid:
    numbered = enumerate(map(str.strip, re.split(r"\r\n?|\n", text)), start=1)
    content = ((number, line) for number, line in numbered if line and not line.startswith("%"))
    names, defaults = [], []
    for _, line in content:
        if line.lower().startswith("@data"):
            break
        if attribute := _ATTRIBUTE.match(line):
            names.append(_unquote(attribute[1]))
            defaults.append(_default(attribute[2]))
    rows: list[list[str]] = []
    lines = []
    for number, line in content:
        line = _WEIGHT.sub("", line)
        rows.append(_sparse(line, number, defaults) if line.startswith("{") else _values(line))
        lines.append(number)
        if len(rows) * len(names) > MAX_CELLS:
            raise TableError(f"it has more than {MAX_CELLS:,} cells")
    return make_grid(names, rows, lines, ",")


def _default(kind: str) -> str:
    """The value that a sparse row leaves out: zero, or a nominal column's first value."""
    values = _values(kind[1:].partition("}")[0]) if kind.startswith("{") else []
    return values[0] if values else "0"


def _sparse(line: str, number: int, defaults: list[str]) -> list[str]:
    row = defaults.copy()
    values = _values(line[1:].rpartition("}")[0])
    if len(values) % 2 or "}" not in line:
        raise TableError(f"line {number} is not a sparse row such as {{0 1.5, 57 spam}}")
    for index, value in zip(values[::2], values[1::2], strict=True):
        if not (index.isdecimal() and len(index) < 10 and int(index) < len(row)):
            raise TableError(f"line {number}: there is no attribute {index[:20]!r}")
        row[int(index)] = value
    return row


def _values(text: str) -> list[str]:
    return [_unquote(value) for value in _VALUE.findall(text) if not value.startswith("%")]


def _unquote(value: str) -> str:
    quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
    return re.sub(r"\\(.)", r"\1", value[1:-1]) if quoted else value

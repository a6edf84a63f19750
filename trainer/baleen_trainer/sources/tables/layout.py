"""Which of a table's columns is the label, and which only number the rows.

An id must not reach the classifier: many tables are sorted by class, so it gives the label away.
"""

import re
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from baleen_trainer.sources.tables.grid import MISSING, Column, Grid, TableError
from baleen_trainer.sources.tables.numbers import is_ambiguous, looks_numeric, whole_numbers

_CLASS_WORDS = {
    **dict.fromkeys(["spam", "junk", "phishing", "phish"], True),
    **dict.fromkeys(["ham", "nonspam", "notspam", "nospam", "notjunk", "email", "mail"], False),
    **dict.fromkeys(["legitimate", "legit", "normal", "good", "safe"], False),
}
_TRUTH_WORDS = {
    **dict.fromkeys(["1", "+1", "true", "t", "yes", "y", "positive"], True),
    **dict.fromkeys(["0", "-1", "false", "f", "no", "n", "negative"], False),
}
_MEANINGS = _CLASS_WORDS | _TRUTH_WORDS
_LABEL_NAME = re.compile(
    r"(is|class|label)?(spam|ham|junk|phishing)(ham|ornot|label|class|flag)?"
    r"|class|classlabel|labels?|target|prediction|category|type|y"
)
_ID_NAME = re.compile(
    r"(e?mail|message|msg|row|doc|record|sample|serial)?(u?id|no|nr|num|number|index|idx|name)"
    r"|unnamed0|row|rownames|file|filename|#"
)
_AMOUNT = re.compile(r"\W{0,3}\d[\d.,]*\W{0,3}")
_ENOUGH_TO_TELL = 4  # rows, before distinct integers suggest an id


def label_column(grid: Grid) -> Column:
    """Prefer a column of words like spam, then one named as a label, then the last or first."""
    binary = [column for column in grid.columns if _is_binary(column)]
    worded = [column for column in binary if _word(column.cells[0]) in _CLASS_WORDS]
    if worded:
        return worded[-1]
    candidates = without_ids(grid.columns)
    last = grid.columns[-1]
    if candidates and _is_prose(last) and not _is_named_label(last) and candidates[-1] in binary:
        last = candidates[-1]
    front = candidates[:1]
    named_ends = [column for column in (last, *front) if _is_named_label(column)]
    # In a table of word counts, "spam" and "class" may be two more words.
    named = [column for column in (*named_ends, *binary) if _is_named_label(column)]
    named = [column for column in named if column in binary] or named_ends
    if named and (named[0] in named_ends or last not in binary):
        return named[0]
    if named:
        raise TableError(
            f"the label may be {named[0].name!r} or the last column; "
            "put it last and name it `label`"
        )
    return front[0] if front and front[0] in binary and not _is_mostly_labels(last) else last


def read_labels(column: Column, grid: Grid) -> NDArray[np.bool_]:
    words = {cell: _word(cell) for cell in set(column.cells)}
    for row, cell in enumerate(column.cells):
        if words[cell] not in _MEANINGS:
            raise grid.fault(column, row, "is not a label; use spam and ham, or 1 and 0")
    present = set(words.values())
    if {"-1", "0"} <= present:
        raise TableError("its labels hold both -1 and 0; use spam and ham, or 1 and 0")
    meanings = dict(_MEANINGS)
    if present in ({"spam", "phishing"}, {"spam", "phish"}):
        meanings["spam"] = False
    if _key(column.name) in ("ham", "isham"):
        meanings |= {word: not truth for word, truth in _TRUTH_WORDS.items()}
    return np.array([meanings[words[cell]] for cell in column.cells])


def without_ids(columns: list[Column]) -> list[Column]:
    """Leave out ids, and columns of text such as remarks."""
    kept: list[Column] = []
    for column in columns:
        if not (_is_prose(column) or _is_id(column, leading=not kept)):
            kept.append(column)
    return kept


def repeats_labels(column: Column, labels: NDArray[np.bool_]) -> bool:
    """Whether this is the label again, as 0 and 1 beside ham and spam."""
    if not re.search("label|class|target|spam", column.name.lower()) or not _is_binary(column):
        return False
    return len(set(zip(column.cells, labels, strict=True))) == 2 == len(set(column.cells))


def _is_prose(column: Column) -> bool:
    """Whether a column holds only free text.

    Amounts such as $5 or 12% are not prose: they are refused later, rather than dropped.
    """
    if any(looks_numeric(cell) or _AMOUNT.fullmatch(cell) for cell in column.cells):
        return False
    return not any(_word(cell) in _MEANINGS for cell in column.cells)


def _is_id(column: Column, *, leading: bool) -> bool:
    named = bool(column.name) and _ID_NAME.fullmatch(_key(column.name)) is not None
    if not (leading or named):
        return False
    cells = [cell.strip() for cell in column.cells]
    distinct = len(set(cells))
    if not any(map(looks_numeric, cells)):
        return distinct > len(cells) / 2
    # One missing id is enough to make pandas write the others as 1.0 and 2.0.
    given = [cell for cell in cells if cell.lower() not in MISSING]
    readings = [found for mark in ".," if (found := whole_numbers(given, mark))]
    if not readings:
        return False
    if named:  # joined tables repeat their ids, but a count of the word "id" is mostly zero
        return distinct >= len(cells) / 2 and (distinct > 2 or distinct == len(cells))
    if len(set(given)) < len(cells) or distinct < _ENOUGH_TO_TELL:
        return False
    if not column.name and min(readings[0]) >= 0 and not any(map(is_ambiguous, cells)):
        return True
    return any(all(b == a + 1 for a, b in pairwise(sorted(numbers))) for numbers in readings)


def _is_binary(column: Column) -> bool:
    if _word(column.cells[0]) not in _MEANINGS:
        return False
    return all(_word(cell) in _MEANINGS for cell in set(column.cells))


def _is_mostly_labels(column: Column) -> bool:
    return sum(_word(cell) in _MEANINGS for cell in column.cells) >= 0.9 * len(column.cells)


def _is_named_label(column: Column) -> bool:
    return _LABEL_NAME.fullmatch(_key(column.name)) is not None


def _word(cell: str) -> str:
    """Reduce `Not spam`, `1.0`, C4.5's `1.` and the `b'1'` that SciPy leaves to one word."""
    word = re.sub(r"^b'|['\s_]|(?<=[a-z])-", "", cell.strip().lower())
    return re.sub(r"[.,]0*$", "", word)


def _key(name: str) -> str:
    return re.sub(r"[^\w#]|_", "", name.lower())

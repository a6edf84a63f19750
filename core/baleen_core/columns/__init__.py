"""Named columns, in groups, and the row of them that a mask asks of a message.

Whatever changes the value of any column for some message, here or in `baleen_core.message`,
changes what stored models mean. It needs a new `VERSION`; see docs/architecture.md.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from baleen_core.columns import keywords, spambase, structure, tokens
from baleen_core.columns.evidence import Evidence, Passage
from baleen_core.columns.reading import Reading
from baleen_core.columns.views import PASSAGE, VIEWS
from baleen_core.columns.wording import Wording

VERSION = 1
GROUPS = ("spambase", "keywords", "structure", "evidence", "tokens")

Column = Callable[[Reading], float]


def group_of(name: str) -> str | None:
    """The group of a column, or None if it can't be computed from mail."""
    if name in spambase.COLUMNS:
        return "spambase"
    if name.startswith((keywords.KEYWORD, keywords.SYMBOL)) or name in keywords.STATISTICS:
        return "keywords"
    if name in structure.COLUMNS:
        return "structure"
    if name in VIEWS:
        return "evidence"
    return "tokens" if name in tokens.COLUMNS else None


def evidence_kind(name: str) -> type[Evidence]:
    return Passage if name == PASSAGE else Evidence


def of_wording(name: str) -> Callable[[Wording], float]:
    """The function for a `spambase`, `keywords` or `tokens` column. KeyError for any other."""
    return spambase.COLUMNS.get(name) or tokens.COLUMNS.get(name) or keywords.column(name)


def functions(names: Sequence[str], evidence: Mapping[str, Evidence]) -> list[Column]:
    """A function for each column. KeyError names one that is unknown or lacks its table."""
    return [_function(name, evidence) for name in names]


def _function(name: str, evidence: Mapping[str, Evidence]) -> Column:
    if name in VIEWS:
        view, score = VIEWS[name], evidence[name].score
        return lambda reading: score(view(reading))
    return structure.COLUMNS.get(name) or partial(_from_wording, of_wording(name))


def _from_wording(column: Callable[[Wording], float], reading: Reading) -> float:
    return column(reading.wording)

"""Named columns, in groups, and the row of them that a mask asks of a message.

Whatever changes the value of any column for some message, here or in `baleen_core.message`,
changes what stored models mean. It needs a new `VERSION`; see docs/architecture.md.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from baleen_core.columns.analysis import Analysis
from baleen_core.columns.groups import keywords, spambase, structure, tokens
from baleen_core.columns.groups.evidence import PASSAGE, VIEWS
from baleen_core.columns.weights import Evidence, Passage
from baleen_core.columns.word_counts import WordCounts

VERSION = 1
GROUPS = ("spambase", "keywords", "structure", "evidence", "tokens")

Column = Callable[[Analysis], float]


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


def of_counts(name: str) -> Callable[[WordCounts], float]:
    """The function for a `spambase`, `keywords` or `tokens` column. KeyError for any other."""
    return spambase.COLUMNS.get(name) or tokens.COLUMNS.get(name) or keywords.column(name)


def functions(names: Sequence[str], evidence: Mapping[str, Evidence]) -> list[Column]:
    """A function for each column. KeyError names one that is unknown or lacks its table."""
    return [_function(name, evidence) for name in names]


def _function(name: str, evidence: Mapping[str, Evidence]) -> Column:
    if name in VIEWS:
        view, score = VIEWS[name], evidence[name].score
        return lambda analysis: score(view(analysis))
    return structure.COLUMNS.get(name) or partial(_from_counts, of_counts(name))


def _from_counts(column: Callable[[WordCounts], float], analysis: Analysis) -> float:
    return column(analysis.counted)

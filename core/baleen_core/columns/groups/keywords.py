"""The swarm paper's columns: frequencies of chosen words and symbols, and six statistics.

A column's name holds its word, so a model needs no vocabulary beside its mask. The paper's table
of statistics is lost, and these six are our choice.
"""

import string
from collections.abc import Callable
from operator import methodcaller

from baleen_core.columns.group import Column, Group, of_counts
from baleen_core.columns.word_counts import WordCounts

KEYWORD = "keyword:"
SYMBOL = "symbol:"


def _subject(counted: WordCounts) -> bytes:
    return counted.text.partition(b"\n")[0]


def _share(text: bytes, characters: str) -> float:
    return 100 * (len(text) - len(text.translate(None, characters.encode()))) / max(len(text), 1)


STATISTICS: dict[str, Callable[[WordCounts], float]] = {
    "statistic:subject_length": lambda w: len(_subject(w)),
    "statistic:subject_symbols": lambda w: _share(_subject(w), string.punctuation),
    "statistic:words": lambda w: len(w.words),
    "statistic:distinct_words": lambda w: 100 * len(w.counts) / max(len(w.words), 1),
    "statistic:word_length": lambda w: sum(map(len, w.words)) / max(len(w.words), 1),
    "statistic:digits": lambda w: _share(w.text, string.digits),
}


def counter(name: str) -> Callable[[WordCounts], float]:
    """The function for a column of this group. KeyError if `name` isn't one."""
    if name.startswith(KEYWORD):
        return methodcaller("word_frequency", name.removeprefix(KEYWORD).encode())
    if name.startswith(SYMBOL):
        return methodcaller("character_frequency", name.removeprefix(SYMBOL).encode())
    return STATISTICS[name]


def _chosen(name: str) -> Column | None:
    return of_counts(counter(name)) if name.startswith((KEYWORD, SYMBOL)) else None


GROUP = Group(
    name="keywords",
    place=20,
    price=0.03,
    microseconds={
        "statistic:words": 25,
        "statistic:distinct_words": 56,
        "statistic:word_length": 31,
    },
    columns={name: of_counts(count) for name, count in STATISTICS.items()},
    by_name=_chosen,
)

"""The 57 columns of UCI Spambase (Hopkins, Reeber, Forman and Suermondt), under its own names."""

from collections.abc import Callable
from operator import methodcaller

from baleen_core.columns.group import Group, of_counts
from baleen_core.columns.word_counts import WordCounts

_WORDS = """make address all 3d our over remove internet order mail receive will people report
addresses free business email you credit your font 000 money hp hpl george 650 lab labs telnet 857
data 415 85 technology 1999 parts pm direct cs meeting original project re edu table conference"""
_CHARACTERS = ";([!$#"
_CAPITALS_ONLY = bytes(b if 65 <= b <= 90 else 32 for b in range(256))


def _capital_runs(counted: WordCounts) -> list[int]:
    # Spambase's three lengths start at 1.
    return list(map(len, counted.text.translate(_CAPITALS_ONLY).split())) or [1]


def _average_run(counted: WordCounts) -> float:
    runs = _capital_runs(counted)
    return sum(runs) / len(runs)


COLUMNS: dict[str, Callable[[WordCounts], float]] = {
    **{f"word_freq_{w}": methodcaller("word_frequency", w.encode()) for w in _WORDS.split()},
    **{f"char_freq_{c}": methodcaller("character_frequency", c.encode()) for c in _CHARACTERS},
    "capital_run_length_average": _average_run,
    "capital_run_length_longest": lambda counted: max(_capital_runs(counted)),
    "capital_run_length_total": lambda counted: sum(_capital_runs(counted)),
}
NAMES = list(COLUMNS)

GROUP = Group(
    name="spambase",
    place=10,
    price=0.03,  # Columns that count words are dear, and much alike.
    columns={name: of_counts(count) for name, count in COLUMNS.items()},
)

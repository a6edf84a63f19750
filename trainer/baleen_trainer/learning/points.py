"""Learning the points of what only a live site knows: DNS findings, and what memory holds.

Either may be off or away, and the model must then judge alone. So they are weighed on top of its
odds, each from its prior. Memory is rebuilt in order of arrival, and each message is recalled
before it is noted, so none knows its own future.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from baleen_core.columns import PRIORS
from baleen_core.columns.groups import memory
from baleen_core.columns.weights import Floats
from baleen_core.memory import ladder
from baleen_core.sender.facts import Recollection
from baleen_trainer import tuning
from baleen_trainer.classifiers.stacking import Prior, balanced, regress
from baleen_trainer.features.examples import DAY, Example
from baleen_trainer.learning.fitting import Fit

DAILY_MAIL = 40  # for mail that has an order but no times


def days_of(examples: Sequence[Example]) -> list[int]:
    """Mail without a time comes first, and is given days long ago."""
    return [
        1 + number // DAILY_MAIL if e.arrival is None else int(e.arrival // DAY)
        for number, e in enumerate(examples)
    ]


def seed(store: ladder.Store, examples: Sequence[Example], days: Iterable[int]) -> None:
    """Note sorted mail, as if a model had judged each message rightly."""
    for example, day in zip(examples, days, strict=True):
        ladder.note_scanned(store, example.features.traits, ladder.CLEAR_SPAM * example.spam, day)


def recollections(examples: Sequence[Example], scores: Floats) -> list[Recollection]:
    """What memory would have held for each. As in the daemon, it notes scores and not labels."""
    store, held = ladder.Scratch(), []
    for example, score, day in zip(examples, scores.tolist(), days_of(examples), strict=True):
        held.append(ladder.recall(store, example.features.traits, (), day))
        ladder.note_scanned(store, example.features.traits, score, day)
    return held


def memory_columns(held: Sequence[Recollection]) -> dict[str, Floats]:
    rows = np.array(list(map(memory.values, held)), dtype=np.float64)
    return dict(zip(memory.COLUMNS, rows.reshape(-1, len(memory.COLUMNS)).T, strict=True))


def learn_points(columns: Mapping[str, Floats], fit: Fit) -> dict[str, float]:
    """Each stays near its prior, and on its side of 0."""
    if not columns:
        return {}
    start = np.array([PRIORS[name] for name in columns])
    most = np.maximum(tuning.MOST_POINTS, abs(start))
    spread = np.full(len(start), tuning.FACT_SPREAD)
    prior = Prior(start, spread, np.where(start > 0, 0, -most), np.where(start < 0, 0, most))
    rows, spam = np.column_stack(list(columns.values())), fit.data.spam
    points = regress(rows, spam, balanced(spam, fit.data.weights), prior, fit.odds)
    return dict(zip(columns, points.round(3).tolist(), strict=True))

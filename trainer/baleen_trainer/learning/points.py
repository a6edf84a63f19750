"""Learn the points for DNS findings and for what memory holds about a sender.

Either may be turned off or unreachable, and the model must then judge alone. So they are weighed on
top of its odds, each from its prior. Memory is rebuilt in order of arrival, and each message is
looked up before it is noted, so none knows its own future.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from baleen_core.columns import PRIORS, group_of
from baleen_core.columns.groups import memory
from baleen_core.columns.weights import Floats
from baleen_core.days import DAY_SECONDS
from baleen_core.memory import entries, history, ladder
from baleen_core.model.manifest import SPAM_SCORE
from baleen_core.sender.facts import Recollection
from baleen_trainer import tuning
from baleen_trainer.classifiers.stacking import Prior, balanced, regress
from baleen_trainer.features.examples import Example
from baleen_trainer.features.extraction import Plan
from baleen_trainer.features.values import columns_of
from baleen_trainer.learning.fitting import Fit
from baleen_trainer.learning.thresholds import fixed_odds

DAILY_MAIL = 40  # for mail that has an order but no times


def days_of(examples: Sequence[Example]) -> list[int]:
    """Return each example's day of arrival. Mail without a time is given days long ago."""
    return [
        1 + number // DAILY_MAIL if e.arrival is None else int(e.arrival // DAY_SECONDS)
        for number, e in enumerate(examples)
    ]


def seed(store: entries.Store, examples: Sequence[Example], days: Iterable[int]) -> None:
    """Fill a memory with sorted mail, as if a model had judged each message rightly."""
    for example, day in zip(examples, days, strict=True):
        history.note_scanned(store, example.features.traits, history.CLEAR_SPAM * example.spam, day)


def recollections(examples: Sequence[Example], scores: Floats) -> list[Recollection]:
    """Return what memory would have held for each example, noting scores as the daemon does."""
    store, held = entries.Scratch(), []
    for example, score, day in zip(examples, scores.tolist(), days_of(examples), strict=True):
        held.append(ladder.recall(store, example.features.traits, (), day))
        history.note_scanned(store, example.features.traits, score, day)
    return held


class LearnedPoints(NamedTuple):
    """The points, and the odds of each training example once they are added."""

    points: dict[str, float]  # those that were learned. Any others keep their priors.
    held: list[Recollection]
    alone: Floats  # the odds of each example, with the DNS findings
    served: Floats  # and with memory too


def learn_points(
    examples: Sequence[Example], plan: Plan, fit: Fit, budget: float, groups: Sequence[str]
) -> LearnedPoints:
    """Learn the points of the DNS and memory columns that are in these groups."""
    findings = [name for name in plan.measured if name in PRIORS]
    found = columns_of([example.features for example in examples], plan, findings)

    def added(columns: Mapping[str, Floats], points: Mapping[str, float]) -> Floats | float:
        return sum(points[name] * column for name, column in columns.items())

    held = recollections(
        examples, fit.odds + added(found, PRIORS) - fixed_odds(budget) + SPAM_SCORE
    )
    rows = np.reshape(list(map(memory.values, held)), (-1, len(memory.COLUMNS))).astype(float)
    remembered = dict(zip(memory.COLUMNS, rows.T, strict=True))
    points = _regress({n: c for n, c in (found | remembered).items() if group_of(n) in groups}, fit)
    alone = fit.odds + added(found, PRIORS | points)
    return LearnedPoints(points, held, alone, alone + added(remembered, PRIORS | points))


def _regress(columns: Mapping[str, Floats], fit: Fit) -> dict[str, float]:
    """Fit the columns' points on top of the model's odds. Each keeps the sign of its prior."""
    if not columns:
        return {}
    start = np.array([PRIORS[name] for name in columns])
    most = np.maximum(tuning.MOST_POINTS, abs(start))
    spread = np.full(len(start), tuning.FACT_SPREAD)
    prior = Prior(start, spread, np.where(start > 0, 0, -most), np.where(start < 0, 0, most))
    rows, spam = np.column_stack(list(columns.values())), fit.data.spam
    points = regress(rows, spam, balanced(spam, fit.data.weights), prior, fit.odds)
    return dict(zip(columns, points.round(3).tolist(), strict=True))

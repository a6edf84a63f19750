"""Learning what memory is worth, from a history that is rebuilt in order of arrival.

Each message is recalled before it is noted, so none knows its own future. It is noted by its
out-of-fold score and not by its label, since live memory too sees spam pass unreported.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from baleen_core.columns.groups.memory import COLUMNS, values
from baleen_core.columns.weights import Floats
from baleen_core.memory import ladder
from baleen_core.model.manifest import SPAM_SCORE
from baleen_trainer.classifiers.stacking import class_weights
from baleen_trainer.features.examples import DAY, Example
from baleen_trainer.learning import thresholds
from baleen_trainer.learning.fitting import Dataset, Fit, scored_ham

MATURE = "memory:mature"
DAILY_MAIL = 40  # for mail that has an order but no times
PRIOR_SPREAD = 0.7  # how far a weight is expected to lie from its prior
MOST_FOR_STRANGERS = 2.0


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


def learn_points(
    examples: Sequence[Example], data: Dataset, fit: Fit, budget: float
) -> dict[str, float]:
    """The points of each memory column. With them, the final score holds the budget."""
    store, rows = ladder.Scratch(), []
    for example, score, day in zip(examples, fit.scores, days_of(examples), strict=True):
        rows.append(values(ladder.recall(store, example.features.traits, (), day)))
        ladder.note_scanned(store, example.features.traits, score, day)
    columns = np.array(rows, dtype=np.float64)
    # Without the leniency, or strangers would be charged what it has just spared them.
    odds = fit.scores + fit.spared - SPAM_SCORE + fit.scale.odds
    points = _regress(columns, odds, data.labels)
    mature = list(COLUMNS).index(MATURE)
    if columns[:, mature].mean() < 1 / 2:  # Too little is known of strangers.
        points[mature] = 0.0
    _, scored = scored_ham(data, odds + columns @ points, np.ones_like(data.labels))
    spare = fit.scale.odds - thresholds.tag_threshold(scored, budget).value
    points[mature] = (
        min(points[mature] + spare, MOST_FOR_STRANGERS) if points[mature] else min(spare, 0)
    )
    return dict(zip(COLUMNS, points.round(3).tolist(), strict=True))


def _regress(columns: Floats, odds: Floats, labels: np.ndarray) -> Floats:
    """Logistic regression on top of `odds`. A weight stays near its prior, and on its side of 0."""
    priors, weights = np.array([points for _, points in COLUMNS.values()]), class_weights(labels)

    def loss(points: Floats) -> tuple[float, Floats]:
        final, apart = odds + columns @ points, (points - priors) / PRIOR_SPREAD
        cost = weights @ np.logaddexp(0, np.where(labels, -final, final)) + apart @ apart / 2
        return cost, columns.T @ (weights * (expit(final) - labels)) + apart / PRIOR_SPREAD

    bounds = [(0 if prior > 0 else None, 0 if prior < 0 else None) for prior in priors]
    return np.asarray(minimize(loss, priors, jac=True, bounds=bounds, method="L-BFGS-B").x)

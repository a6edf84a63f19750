"""The default classifier: logistic regression that corrects a general model by a site's mail.

Each weight starts from the general model's, or from 0, and a penalty holds it near there. So with
no mail the result is the general model, and the site's mail outweighs that as it grows.

Padding spam with ordinary text dilutes every column that reads the whole text. A second regression,
the guard, reads none of those, and decides where it is much surer than the first.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from baleen_core.columns import ACCUSING, EXCUSING, UNDILUTED, VIEWS
from baleen_core.columns.groups.evidence import PASSAGE, TEXT
from baleen_core.columns.weights import Floats
from baleen_core.model.classifiers.bounded import BoundedLinear
from baleen_core.model.manifest import DEFAULT_BUDGET
from baleen_trainer import tuning
from baleen_trainer.classifiers.binary import BinaryClassifier, Labels

BIAS = "bias"  # its name in a prior
UNBOUNDED = 1e6
USUAL_THRESHOLD = math.log(tuning.DOUBTFUL_SHARE / DEFAULT_BUDGET)


class Prior(NamedTuple):
    """For each weight: where it starts, how far it is expected to move, and its bounds."""

    start: Floats
    spread: Floats
    least: Floats
    most: Floats


def regress(
    rows: Floats, spam: Floats, weights: Floats, prior: Prior, offset: Floats | float = 0.0
) -> Floats:
    """Fit a logistic regression's weights under a prior. `spam` is each row's chance of spam."""
    scaled, known = rows * prior.spread, rows @ prior.start + offset

    def loss(moves: Floats) -> tuple[float, Floats]:
        odds = known + scaled @ moves
        cost = weights @ (np.logaddexp(0, odds) - spam * odds) + moves @ moves / 2
        return float(cost), (weights * (expit(odds) - spam)) @ scaled + moves

    unit = np.where(prior.spread > 0, prior.spread, 1.0)
    bounds = np.column_stack([prior.least - prior.start, prior.most - prior.start]) / unit[:, None]
    moves = minimize(loss, np.zeros(len(unit)), jac=True, bounds=bounds, method="L-BFGS-B").x
    return np.asarray(prior.start + prior.spread * moves)


def balanced(spam: Floats, weights: Floats) -> Floats:
    """Scale the rows' weights so that both classes count alike, and little if either is small."""
    sizes = np.array([weights @ (1 - spam), weights @ spam])
    if not sizes.all():
        return np.zeros(len(spam))
    return np.asarray(2 * sizes.prod() / sizes.sum() * weights / sizes[(spam > 0.5).astype(int)])


class Design:
    """Prepares columns for the regression: clips and centres them, and adds a column of ones."""

    def __init__(self, rows: Floats, names: Sequence[str], general: Mapping[str, float]) -> None:
        start = np.array([general.get(name, 0.0) for name in names])
        self.is_evidence = np.array([name in VIEWS for name in names])
        is_fact = np.isin(names, list(general)) & ~self.is_evidence
        self.is_other = ~self.is_evidence & ~is_fact

        known = rows if len(rows) else np.zeros((1, len(names)))
        low, high = np.quantile(known, [1 - tuning.CLIP_QUANTILE, tuning.CLIP_QUANTILE], axis=0)
        self.low = np.select([self.is_evidence, is_fact], [-UNBOUNDED, 0.0], low)
        self.high = np.select([self.is_evidence, is_fact], [UNBOUNDED, 1.0], high)
        bounded = known.clip(self.low, self.high)
        self.centre = np.where(self.is_other, bounded.mean(axis=0), 0.0)

        deviation = np.where(bounded.std(axis=0) > 1e-6, bounded.std(axis=0), np.inf)
        # Without evidence, as in a table, the other columns have to do all the work.
        each = tuning.COLUMN_SPREAD if self.is_evidence.any() else tuning.HEADER_SPREAD
        spread = np.select(
            [np.isin(names, TEXT), self.is_evidence, is_fact],
            [tuning.TEXT_SPREAD, tuning.HEADER_SPREAD, tuning.FACT_SPREAD],
            each / deviation,
        )
        most = np.where(is_fact, np.maximum(tuning.MOST_POINTS, abs(start)), np.inf)
        accusing = np.isin(names, ACCUSING) | self.is_evidence | (start > 0)
        self.prior = Prior(
            np.append(start, general.get(BIAS, 0.0)),
            np.append(spread, tuning.BIAS_SPREAD if general else tuning.TEXT_SPREAD),
            np.append(np.where(accusing, 0.0, -most), -np.inf),
            np.append(np.where(np.isin(names, EXCUSING) | (start < 0), 0.0, most), np.inf),
        )

    def __call__(self, rows: Floats) -> Floats:
        return np.column_stack([rows.clip(self.low, self.high) - self.centre, np.ones(len(rows))])

    def only(self, kept: Labels) -> Prior:
        """The prior with every other column held at 0."""
        start, spread, least, most = self.prior
        kept = np.append(kept, True)
        return Prior(start * kept, spread * kept, least, most)


class Stacker(BinaryClassifier):
    """A logistic regression that starts from the weights in `general`.

    `names` are those of the columns, and tell it which are evidence and which are facts.
    """

    def __init__(
        self, names: Sequence[str] | None = None, general: Mapping[str, float] | None = None
    ) -> None:
        self.names = names
        self.general = general

    def _learn(self, rows: Floats, positive: Labels) -> None:
        spam = positive.astype(float)
        self.weigh(rows, spam, balanced(spam, np.ones(len(spam))))

    def weigh(
        self, rows: Floats, spam: Floats, weights: Floats, general_ham: Floats | None = None
    ) -> Self:
        """Learn from rows that each have a chance of being spam, and a weight. Any may be 0."""
        names = self.names or [""] * rows.shape[1]
        design = Design(rows, names, self.general or {})
        offset = np.zeros(len(rows))
        if general_ham is not None:
            # It only restrains what the site's mail teaches, so it never weighs more than that.
            # And it counts only as it nears the threshold, or it would lower every score.
            ones = np.ones(len(general_ham))
            each = min(tuning.GENERAL_HAM, weights.sum()) / len(ones)
            rows, spam = np.vstack([rows, general_ham]), np.append(spam, 0 * ones)
            weights = np.append(weights, each * ones)
            offset = np.append(offset, -USUAL_THRESHOLD * ones)

        def weighed(kept: Labels) -> Floats:
            return regress(design(rows), spam, weights, design.only(kept), offset)

        sums = [weighed(np.not_equal(names, PASSAGE))]
        if PASSAGE in names:
            guard = weighed(np.isin(names, UNDILUTED))
            guard[-1] -= tuning.GUARD_HANDICAP
            # The lower of two lines is served. They cross at the threshold, and the steep one takes
            # the guard away below it, so that it leaves the order of wanted mail alone.
            steep = tuning.GUARD_FALL * guard
            steep[-1] -= (tuning.GUARD_FALL - 1) * USUAL_THRESHOLD
            sums += [guard, steep]
        found = np.array(sums)
        bias = found[:, -1] - found[:, :-1] @ design.centre
        self.served_ = BoundedLinear(design.low, design.high, found[:, :-1], bias)
        return self

    def _decide(self, rows: Floats) -> Floats:
        return self.served_.decide(rows)

    def export(self) -> BoundedLinear:
        return self.served_

"""From rows of columns to a mask, a classifier and thresholds: judge, then refit.

The holdout block has no part in the mask, the classifier or the threshold that it judges.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from baleen_core.columns import PRIORS
from baleen_core.columns.weights import Floats
from baleen_core.model.classifiers import Classifier
from baleen_core.model.manifest import SPAM_SCORE, Holdout
from baleen_trainer.classifiers import export
from baleen_trainer.folds import HOLDOUT, Blocks, Flags
from baleen_trainer.learning import leniency, thresholds
from baleen_trainer.recipes import Recipe

# Even a classifier that has learned nothing gives a score that rises with its decision.
MIN_GAIN = 0.1
TAUGHT, TAUGHT_SHARE = 50, 0.02  # A fact's weight is learned once so many messages have it.


@dataclass(frozen=True)
class Dataset:
    """A row for each example, oldest first."""

    names: list[str]
    rows: Floats
    labels: Flags
    blocks: Blocks
    trusted: Flags
    corrected: Flags  # reported, or moved out of Junk
    presumed: Flags  # labelled only by Baleen's own verdict
    from_outside: Flags
    arrivals: Floats
    # Where some columns are learned: `rows` again, with those having learned the holdout too.
    refit_rows: Floats | None = None
    watched: bool = False  # whether users report most mistakes
    # Rows of shipped ham, each with evidence from tables that didn't learn its source.
    general: Floats | None = None
    most_leniency: float = 0.0
    young: bool = False  # A class is so small that the starter's classifier is kept.


@dataclass(frozen=True)
class Scale:
    """How a classifier's decisions become scores."""

    threshold: float
    slope: float
    reject_score: float | None
    odds: float  # the log-odds at the threshold
    ham: int  # how much ham the threshold rests on
    misfiled: list[int]  # rows of ham that were left out of it as probably spam
    overlooked: list[int]  # the same, of ham that Baleen had passed

    def scores(self, decisions: Floats) -> Floats:
        return SPAM_SCORE + self.slope * (decisions - self.threshold)


@dataclass(frozen=True)
class Fit:
    mask: Flags
    history: list[float]
    classifier: Classifier
    scale: Scale
    judged: Flags  # the trusted rows of the holdout
    judged_scores: Floats  # their scores before the refit
    holdout: Holdout
    scores: Floats  # of every row, by the other blocks
    trial: Holdout  # on all the trusted rows, each scored by the other blocks
    general_scores: Floats  # of the shipped ham
    leniency: float = 0.0
    spared: Floats | float = 0.0  # what that took off `scores`


def fit(
    data: Dataset,
    recipe: Recipe,
    *,
    seed: int,
    budget: thresholds.Budget | None,
    tell: Callable[[str], None],
) -> Fit:
    """With no `budget`, as for naming kinds of spam, the threshold is at even odds."""
    past = data.blocks != HOLDOUT
    mask, history = np.ones(len(data.names), dtype=bool), []
    if (selector := recipe.selector(seed)) is not None:
        tell(f"Searching {len(data.names)} columns for the mask")
        _fit(selector, data.rows[past], data.labels[past], data.names)
        mask, history = selector.get_support(), list(getattr(selector, "history_", []))
    mask, priors = _taught_or_prior(data, mask)

    tell("Fitting the classifier")
    rows, everything = data.rows[:, mask], np.ones_like(past)
    names = [name for name, kept in zip(data.names, mask, strict=True) if kept]
    estimator = _fit(recipe.classifier(seed), rows[past], data.labels[past], names)
    scores = np.zeros(len(rows))
    scores[~past] = export(estimator).decide(rows[~past])
    # A classifier that searched for its own settings keeps them for the other fits.
    settled = estimator.settled() if hasattr(estimator, "settled") else recipe.classifier(seed)

    def learned_from(rows: Floats, chosen: Flags) -> Classifier:
        return export(_fit(clone(settled), rows[chosen], data.labels[chosen], names))

    def score_out_of_fold(rows: Floats, chosen: Flags) -> None:
        for block in np.unique(data.blocks[chosen]):
            held = data.blocks == block
            scores[held] = learned_from(rows, chosen & ~held).decide(rows[held])

    score_out_of_fold(rows, past)
    before_refit = (
        _calibrate(data, scores, np.zeros(0), priors, past, budget).scores(scores) + priors
    )

    if data.refit_rows is not None:
        # The newest mail and reports move every message's evidence, and the threshold must know.
        rows = data.refit_rows[:, mask]
        score_out_of_fold(rows, everything)
    classifier = learned_from(rows, everything)
    general = rows[:0] if data.general is None else data.general[:, mask]
    others = classifier.decide(general) if len(general) else np.zeros(0)
    scale = _calibrate(data, scores, others, priors, everything, budget)
    scores, others = scale.scores(scores) + priors, scale.scores(others)
    plain, general_plain = leniency.plainness(rows, names), leniency.plainness(general, names)
    spam = scores[data.labels], plain[data.labels]
    points = leniency.choose(spam, (others, general_plain), data.most_leniency)
    scores, before_refit = scores - points * plain, before_refit - points * plain
    trusted = data.trusted.copy()
    trusted[scale.overlooked] = False
    judged = trusted & ~past
    return Fit(
        mask=mask,
        history=history,
        classifier=classifier,
        scale=scale,
        judged=judged,
        judged_scores=before_refit[judged],
        holdout=count_verdicts(data.labels[judged], before_refit[judged]),
        scores=scores,
        trial=count_verdicts(data.labels[trusted], scores[trusted]),
        general_scores=others - points * general_plain,
        leniency=points,
        spared=points * plain,
    )


def _taught_or_prior(data: Dataset, mask: Flags) -> tuple[Flags, Floats]:
    """Keep a column with a prior just if it is common enough to learn. Give the others' points."""
    points = np.array([PRIORS.get(name, 0.0) for name in data.names])
    taught = np.count_nonzero(data.rows, axis=0) >= max(TAUGHT, TAUGHT_SHARE * len(data.rows))
    return np.where(points != 0, taught, mask), data.rows @ np.where(taught, 0.0, points)


def _calibrate(
    data: Dataset,
    decisions: Floats,
    general_decisions: Floats,
    priors: Floats,
    chosen: Flags,
    budget: thresholds.Budget | None,
) -> Scale:
    """Turn the chosen rows' out-of-fold decisions into log-odds, and set thresholds in those."""
    known, labels = decisions[chosen], data.labels[chosen]
    centre, spread = known.mean(), known.std() or 1.0
    regression = LogisticRegression(class_weight="balanced", solver="newton-cholesky")
    regression.fit((known[:, np.newaxis] - centre) / spread, labels)
    gain, offset = max(regression.coef_[0, 0], MIN_GAIN), regression.intercept_[0]
    even_odds, slope = float(centre - spread * offset / gain), float(gain / spread)
    odds = slope * (decisions - even_odds) + priors
    if budget is None:
        return Scale(
            even_odds, slope, reject_score=None, odds=0.0, ham=0, misfiled=[], overlooked=[]
        )

    ham, scored = scored_ham(data, odds, chosen)
    tag = thresholds.tag_threshold(scored, budget.tag)
    reject = thresholds.reject_threshold(scored, budget.reject)
    if reject is not None:  # It can't be undone, so it spares wanted mail unlike the site's too.
        general_ham = slope * (general_decisions - even_odds)
        reject = float(np.max(general_ham + thresholds.TIE, initial=reject))
    return Scale(
        threshold=even_odds + tag.value / slope,
        slope=slope,
        reject_score=None if reject is None else SPAM_SCORE + max(reject - tag.value, 0.0),
        odds=tag.value,
        ham=tag.ham,
        misfiled=ham[tag.misfiled].tolist(),
        overlooked=ham[tag.overlooked].tolist(),
    )


def scored_ham(data: Dataset, odds: Floats, chosen: Flags) -> tuple[Blocks, thresholds.Scored]:
    """The chosen rows that may set a threshold, and what the rules need to know of them."""
    ham = np.flatnonzero(chosen & data.trusted & ~data.labels)
    return ham, thresholds.Scored(
        odds=odds[ham],
        from_outside=data.from_outside[ham],
        arrivals=data.arrivals[ham],
        rescued=data.corrected[ham],
        spam=odds[chosen & data.labels],
        presumed=data.presumed[ham],
        watched=data.watched,
        careless=round(thresholds.CARELESS_SHARE * data.corrected[chosen].sum()),
        overlooked=thresholds.OVERLOOKED
        + int(thresholds.OVERLOOKED_SHARE * data.presumed[chosen].sum()),
    )


def count_verdicts(labels: Flags, scores: Floats) -> Holdout:
    flagged = scores >= SPAM_SCORE
    return Holdout(
        ham=int((~labels).sum()),
        false_positives=int((flagged & ~labels).sum()),
        spam=int(labels.sum()),
        caught=int((flagged & labels).sum()),
    )


def _fit(estimator: Any, rows: Floats, labels: Flags, names: Sequence[str]) -> Any:
    if "names" in estimator.get_params():
        estimator.set_params(names=tuple(names))
    return estimator.fit(rows, labels)

"""Search for a mask, fit a classifier, and score each row by a fit that left its block out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from baleen_core.columns.weights import Floats
from baleen_core.model.classifiers import Classifier
from baleen_trainer import tuning
from baleen_trainer.classifiers import export
from baleen_trainer.classifiers.stacking import Prior, Stacker, balanced, regress
from baleen_trainer.folds import BLOCKS, Blocks, Flags, time_blocks
from baleen_trainer.learning.thresholds import chance_mislabelled
from baleen_trainer.recipes import Recipe

# Not tuned: even a classifier that has learned nothing gives a score that rises with its decision.
MIN_GAIN = 0.1


@dataclass(frozen=True)
class Dataset:
    """A row for each example, oldest first. `Example` explains doubts and error rates."""

    names: list[str]
    rows: Floats
    labels: Flags
    blocks: Blocks
    doubts: Floats
    error_rates: Floats
    weights: Floats  # in a regression
    from_outside: Flags
    arrivals: Floats
    general: Mapping[str, float] = field(default_factory=dict)  # the general model's weights
    # Rows of shipped ham, each with evidence from tables that didn't learn its source.
    general_ham: Floats | None = None

    @classmethod
    def undated(cls, names: list[str], rows: Floats, labels: Flags) -> "Dataset":
        """Make a dataset of rows that people labelled, and that have an order but no times."""
        count = len(labels)
        return cls(
            names=names,
            rows=rows,
            labels=labels,
            blocks=time_blocks(labels),
            doubts=np.zeros(count),
            error_rates=np.full(count, tuning.LABEL_ERROR_RATE),
            weights=np.ones(count),
            from_outside=np.ones(count, dtype=bool),
            arrivals=np.full(count, np.nan),
        )

    @property
    def spam(self) -> Floats:
        """For each row, the chance that it is spam."""
        return np.where(self.labels, 1 - self.doubts, self.doubts)

    def masked(self, names: Sequence[str]) -> "Dataset":
        """Return the dataset with only these columns."""
        kept = list(map(self.names.index, names))
        ham = None if self.general_ham is None else self.general_ham[:, kept]
        return replace(self, names=list(names), rows=self.rows[:, kept], general_ham=ham)


@dataclass(frozen=True)
class Fit:
    """A fitted classifier, and what cross-validation showed about each row."""

    data: Dataset  # with the mask's columns alone
    estimator: Any  # not fitted, but with any settings that it searched for
    classifier: Classifier
    even_odds: float  # the decision at which ham and spam are alike
    slope: float  # from decisions to log-odds
    odds: Floats  # of each row, by the other blocks
    wanted: Floats  # for each row, the chance that it is wanted mail
    general_odds: Floats

    def decisions(self, odds: Floats) -> Floats:
        """Convert log-odds to the classifier's own scale."""
        return self.even_odds + odds / self.slope


def search(
    data: Dataset, recipe: Recipe, seed: int, tell: Callable[[str], None]
) -> tuple[list[str], list[float]]:
    """Run the recipe's selector. Return the columns kept, and the best fitness by generation."""
    selector = recipe.selector(seed)
    if selector is None:
        return data.names, []
    sure = data.doubts < tuning.MOST_DOUBT
    if data.general and np.bincount(data.labels[sure], minlength=2).min() < BLOCKS:
        return [name for name in data.names if name in data.general], []
    tell(f"Searching {len(data.names)} columns for the mask")
    _with_column_names(selector, data).fit(data.rows[sure], data.labels[sure])
    kept = [name for name, on in zip(data.names, selector.get_support(), strict=True) if on]
    return kept, list(getattr(selector, "history_", []))


def fit(data: Dataset, estimator: Any) -> Fit:
    """Fit the estimator to all rows, and then without each block in turn to get unbiased odds."""
    everything = np.ones_like(data.labels)
    classifier, fitted = _learn(estimator, data, everything)
    if isinstance(estimator, Stacker):
        # Mail in the wrong folder would flatten the odds, so it is fitted again with less of that.
        mislabelled = _chances_mislabelled(data, classifier.decide(data.rows))
        data = replace(data, weights=data.weights * np.where(data.doubts, 1.0, 1 - mislabelled))
        classifier, fitted = _learn(estimator, data, everything)
    elif hasattr(fitted, "settled"):
        estimator = fitted.settled()
    decisions = np.zeros(len(data.labels))
    for block in np.unique(data.blocks):
        held = data.blocks == block
        decisions[held] = _learn(estimator, data, ~held)[0].decide(data.rows[held])
    even_odds, slope = (0.0, 1.0) if isinstance(estimator, Stacker) else _calibrate(data, decisions)
    odds = slope * (decisions - even_odds)
    general = np.zeros(0) if data.general_ham is None else classifier.decide(data.general_ham)
    mislabelled = _chances_mislabelled(data, odds)
    wanted = np.where(data.labels, mislabelled, 1 - mislabelled)
    general_odds = slope * (general - even_odds)
    return Fit(data, estimator, classifier, even_odds, slope, odds, wanted, general_odds)


def _learn(estimator: Any, data: Dataset, chosen: Flags) -> tuple[Classifier, Any]:
    """Fit a copy of the estimator to the chosen rows. Return its served form, and the copy."""
    fresh = _with_column_names(clone(estimator), data)
    if isinstance(fresh, Stacker):
        spam = data.spam[chosen]
        fresh.weigh(data.rows[chosen], spam, balanced(spam, data.weights[chosen]), data.general_ham)
        return fresh.export(), fresh
    chosen = chosen & (data.doubts < tuning.MOST_DOUBT)  # The papers' methods take no weights.
    return export(fresh.fit(data.rows[chosen], data.labels[chosen])), fresh


def _with_column_names(estimator: Any, data: Dataset) -> Any:
    """Give the estimator the columns' names and the general weights, if it takes them."""
    known = {"names": tuple(data.names), "general": dict(data.general)}
    return estimator.set_params(**{k: v for k, v in known.items() if k in estimator.get_params()})


def _chances_mislabelled(data: Dataset, odds: Floats) -> Floats:
    """For each row, the chance that its label is wrong.

    Wanted mail seldom outscores typical spam, so the ham that does shows how much spam people
    leave in their inboxes.
    """
    error_rates, spam = data.error_rates, odds[data.labels]
    if len(spam) and (typical := np.median(spam)) > 0:
        strays = np.sum(~data.labels & (odds > typical)) / np.sum(spam >= typical)
        error_rates = np.where(data.labels, error_rates, np.maximum(error_rates, strays))
    # The odds are for equal classes. Where spam is the rarer, so are its strays among the ham.
    rarity = min(max(len(spam), 1) / max(len(odds) - len(spam), 1), 1.0)
    return np.asarray(chance_mislabelled(odds + np.log(rarity), data.labels, error_rates))


def _calibrate(data: Dataset, decisions: Floats) -> tuple[float, float]:
    """The decision at even odds, and the slope, by a logistic regression on the decisions."""
    centre, spread = decisions.mean(), decisions.std() or 1.0
    rows = np.column_stack([(decisions - centre) / spread, np.ones(len(decisions))])
    least, most = np.array([MIN_GAIN, -np.inf]), np.full(2, np.inf)
    prior = Prior(np.array([1.0, 0.0]), np.full(2, tuning.TEXT_SPREAD), least, most)
    gain, offset = regress(rows, data.spam, balanced(data.spam, data.weights), prior)
    return float(centre - spread * offset / gain), float(gain / spread)

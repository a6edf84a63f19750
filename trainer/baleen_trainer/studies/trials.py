"""Run a trial: several arms, such as a mask and its baselines, on the same splits of one data set.

Splits are spread over cores. Each depends only on its seed, so the results don't depend on how
many cores there are.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.dummy import DummyClassifier

from baleen_trainer.classifiers import decisions
from baleen_trainer.studies.datasets import Data, Floats, Indices, Labels
from baleen_trainer.studies.protocols import Protocol, Split

Maker = Callable[[int], Any]  # an estimator from a seed

ALL_COLUMNS = "all columns"
MAJORITY = "majority class"


@dataclass(frozen=True)
class Arm:
    """One method in a trial: a classifier, and how its columns are chosen."""

    name: str
    classifier: Maker
    selector: Maker | None = None  # arms with the same one share its search
    top: int | None = None  # use so many from the selector's ranking, in place of its mask
    by_chance: bool = False  # use as many columns as the selector kept, drawn at random
    versus: tuple[str, ...] = ()  # the arms to t-test this one against


@dataclass(frozen=True)
class Trial:
    """Arms to compare on one data set under one protocol. `claim` is what the paper reports."""

    data: Callable[[Path], Data]
    protocol: Protocol
    arms: list[Arm]
    seeds: int
    claim: str = ""
    average_seeds: bool = False  # also judge the first arm's predictions averaged over the seeds


@dataclass(frozen=True)
class Effort:
    """Ceilings on a trial's size. The full setting has none."""

    seeds: int | None = None  # replaces each trial's own number
    folds: int | None = None  # only so many folds of a cross-validation are run
    ceilings: dict[str, int] = field(default_factory=dict)  # on the estimators' parameters

    def make(self, maker: Maker, seed: int) -> Any:
        estimator = maker(seed)
        own = estimator.get_params()
        lowered = {name: min(own[name], top) for name, top in self.ceilings.items() if name in own}
        return estimator.set_params(**lowered)


FULL = Effort()
QUICK = Effort(seeds=2, folds=2, ceilings={"runs": 5, "generations": 1500, "n_estimators": 30})


@dataclass(frozen=True)
class Outcome:
    """One arm on one split."""

    arm: str
    seed: int
    tested: Indices
    learned: int
    scores: Floats  # above zero is the positive class
    columns: int
    search_seconds: float
    fit_seconds: float  # fitting and scoring
    history: list[float]


@dataclass(frozen=True)
class _Search:
    selector: Any
    seconds: float


def majority() -> Arm:
    return Arm(MAJORITY, lambda _: DummyClassifier(strategy="most_frequent"))


def with_chance(arm: Arm, chance: str = "random mask") -> list[Arm]:
    """Return the arm, and a baseline with a random mask of its size to t-test it against."""
    return [replace(arm, versus=(ALL_COLUMNS, chance)), replace(arm, name=chance, by_chance=True)]


def run_trial(trial: Trial, data: Data, effort: Effort) -> Iterator[Outcome]:
    """Yield each arm's outcome on each split."""
    jobs = (
        delayed(_run_splits)(trial.arms, rows, data.labels, seen, splits, seed, effort)
        for seed, rows, seen, splits in _selections(trial, data, effort)
    )
    for outcomes in Parallel(n_jobs=-1, return_as="generator", batch_size=1)(jobs):
        yield from outcomes


def _selections(
    trial: Trial, data: Data, effort: Effort
) -> Iterator[tuple[int, Floats, Indices, list[Split]]]:
    """Yield a seed, the rows, which of them selection may see, and the splits that it serves."""
    seeds = range(1, (effort.seeds or trial.seeds) + 1)
    if trial.protocol.clean:
        for seed in seeds:
            for train, test in trial.protocol.splits(data, seed)[: effort.folds]:
                yield seed, data.rows(train), train, [(train, test)]
    else:
        every = np.arange(len(data.labels))
        rows = data.rows(every)
        for seed in seeds:
            yield seed, rows, every, trial.protocol.splits(data, seed)[: effort.folds]


def _run_splits(
    arms: list[Arm],
    rows: Floats,
    labels: Labels,
    seen: Indices,
    splits: list[Split],
    seed: int,
    effort: Effort,
) -> list[Outcome]:
    """Run each arm's search on the `seen` rows, and then fit and score it on every split."""
    searches: dict[Maker | None, _Search] = {None: _Search(None, 0.0)}
    outcomes = []
    for arm in arms:
        if arm.selector is not None and arm.selector not in searches:
            started = time.process_time()
            selector = effort.make(arm.selector, seed).fit(rows[seen], labels[seen])
            searches[arm.selector] = _Search(selector, time.process_time() - started)
        search = searches[arm.selector]
        credited = searches[None] if arm.by_chance else search
        for train, test in splits:
            # Each split draws its own random mask, so that one lucky draw doesn't decide.
            chance = np.random.default_rng([seed, int(test.sum())]).integers(2**31)
            kept = rows[:, _columns(arm, search.selector, rows, int(chance))]
            classifier = effort.make(arm.classifier, seed)
            started = time.process_time()
            scores = decisions(classifier.fit(kept[train], labels[train]), kept[test])
            seconds = time.process_time() - started
            history = getattr(credited.selector or classifier, "history_", [])
            outcomes.append(
                Outcome(
                    arm=arm.name,
                    seed=seed,
                    tested=test,
                    learned=len(train),
                    scores=scores,
                    columns=kept.shape[1],
                    search_seconds=credited.seconds,
                    fit_seconds=seconds,
                    history=[float(cost) for cost in history],
                )
            )
    return outcomes


def _columns(arm: Arm, selector: Any, rows: Floats, chance: int) -> Indices:
    if selector is None:
        return np.arange(rows.shape[1])
    kept: Indices = selector.get_support(indices=True)
    if arm.top is not None:
        kept = np.sort(selector.ranking_[: arm.top])
    if arm.by_chance:
        kept = np.sort(np.random.RandomState(chance).permutation(rows.shape[1])[: len(kept)])
    return kept

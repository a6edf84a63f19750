"""What each column did to a score, in points under the codes of `reasons`.

A column is measured against its value in ordinary mail. A sum of facts about the sender is measured
against having none, and the facts share its points. A weighted sum gives all this from its own
terms. Any other classifier is asked, in one call, what it would say without each reason.
"""

from collections.abc import Iterable, Mapping, Sequence
from operator import mul, sub
from typing import NamedTuple

import numpy as np

from baleen_core.columns.analysis import Analysis
from baleen_core.columns.groups.sender import SUMS
from baleen_core.columns.weights import Floats
from baleen_core.lazy import lazy
from baleen_core.model.classifiers import Classifier
from baleen_core.model.classifiers.bounded import BoundedLinear
from baleen_core.model.classifiers.linear import Linear
from baleen_core.model.manifest import Manifest
from baleen_core.model.reasons import NOT, STATEMENTS, code_of
from baleen_core.sender.facts import Recollection


class Weighing(NamedTuple):
    """A score without memory, and the work that went into it."""

    score: float
    analysis: Analysis
    decision: float
    row: list[float]  # as the classifier took it
    weights: Sequence[float]  # of the sum that decided, if one did
    priors: Mapping[str, float]
    passed_on: bool = False  # the messages attached to it were left out


class Effects:
    def __init__(self, manifest: Manifest, classifier: Classifier, typical: Floats) -> None:
        self._classifier, self._slope = classifier, manifest.slope
        names, codes = manifest.columns, list(map(code_of, manifest.columns))
        none = np.zeros(len(typical))
        if isinstance(classifier, BoundedLinear):
            typical, none = np.clip([typical, none], classifier.low, classifier.high)
        self._typical: list[float] = typical.tolist()
        self._sums = [(n, at, float(none[at])) for at, n in enumerate(names) if n in SUMS]
        self._weights = classifier.weights.tolist() if isinstance(classifier, Linear) else []
        # The first column of each code stands for all that have it.
        self._leaders = np.array(list(map(codes.index, codes)))
        at_zero = [NOT + code if code in STATEMENTS else code for code in codes]
        self._columns = list(zip(names, codes, at_zero, strict=True))

    def points(self, weighing: Weighing) -> dict[str, float]:
        row, behind = weighing.row, weighing.analysis.behind
        usual = self._typical.copy()
        for name, place, none in self._sums:
            if behind.get(name):
                usual[place] = none
        if weights := weighing.weights or self._weights:
            moved: Iterable[float] = map(mul, weights, map(sub, row, usual))
        else:
            moved = self._asked(weighing, usual)
        points: dict[str, float] = {}
        for (name, code, at_zero), value, effect in zip(self._columns, row, moved, strict=True):
            if facts := behind.get(name):
                unit = self._slope * effect / sum(facts.values())
                for fact, share in facts.items():
                    points[code_of(fact)] = points.get(code_of(fact), 0.0) + unit * share
            else:
                said = code if value else at_zero
                points[said] = points.get(said, 0.0) + self._slope * effect
        for name, value in weighing.priors.items():
            points[code_of(name)] = value
        if weighing.passed_on:
            points["passed-on"] = 0.0
        return points

    @lazy
    def _ordinary(self) -> float:
        return float(self._classifier.decide(np.array([self._typical]))[0])

    def _asked(self, weighing: Weighing, usual: list[float]) -> list[float]:
        leaders = np.unique(self._leaders)
        if len(leaders) == 1 and not self._sums:  # Without its one reason, all mail is alike.
            return [weighing.decision - self._ordinary, *[0.0] * (len(usual) - 1)]
        rows = np.where(self._leaders == leaders[:, np.newaxis], usual, weighing.row)
        moved = np.zeros(len(usual))
        moved[leaders] = weighing.decision - self._classifier.decide(rows)
        return list(moved.tolist())


def of_memory(
    by_column: Mapping[str, float], held: Recollection, has_sender: bool
) -> dict[str, float]:
    """Every sender gets the points of `memory:mature`, so they are what being a stranger costs."""
    if held.address_good or held.address_bad:
        sender = "known-sender" if held.address_good > held.address_bad else "bad-address"
    else:
        sender = "new-sender" if held.met or held.ruling == "rescued" else "first-mail"
    points = {sender: 0.0} if has_sender else {}
    for name, value in by_column.items():
        code = sender if name == "memory:mature" else code_of(name)
        points[code] = points.get(code, 0.0) + value
    return points

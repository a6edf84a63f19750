"""The model's part of a score as terms, in points under the codes of `reasons`.

The first term is the score of an ordinary message, and each column adds what its value differs by.
A sum of facts about the sender is measured against having none, and the facts share its points.
A weighted sum gives all this from its own terms. Any other classifier is asked, in one call, what
it would say without each reason, and what those answers don't account for is a term of its own.
"""

from collections.abc import Mapping
from operator import mul, sub

import numpy as np

from baleen_core.columns.groups.sender import SUMS
from baleen_core.columns.weights import Floats
from baleen_core.lazy import lazy
from baleen_core.model.classifiers import Classifier, one_row
from baleen_core.model.classifiers.bounded import BoundedLinear
from baleen_core.model.classifiers.linear import Linear
from baleen_core.model.manifest import Manifest
from baleen_core.model.reason_words import BASELINE, INTERPLAY, NOT, STATEMENTS
from baleen_core.model.reasons import code_of
from baleen_core.model.score import Terms
from baleen_core.sender.facts import Recollection


class Effects:
    def __init__(self, manifest: Manifest, classifier: Classifier, typical: Floats) -> None:
        self._classifier, self._manifest = classifier, manifest
        self._decide = one_row(classifier)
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

    def terms(self, values: list[float], behind: Mapping[str, Terms]) -> dict[str, float]:
        """Score a row of the mask's columns. `behind` has the facts that make up each sum."""
        decision, row, weights = self._decide(values)
        usual, slope = self._typical.copy(), self._manifest.slope
        for name, place, none in self._sums:
            if behind.get(name):
                usual[place] = none
        if weights := weights or self._weights:
            moved = list(map(mul, weights, map(sub, row, usual)))
            terms = {BASELINE: self._manifest.scaled(decision - sum(moved))}
        else:
            ordinary, moved = self._asked(decision, row, usual)
            terms = {BASELINE: self._manifest.scaled(ordinary)}
            terms[INTERPLAY] = slope * (decision - ordinary - sum(moved))
        for (name, code, at_zero), value, effect in zip(self._columns, row, moved, strict=True):
            if facts := behind.get(name):
                unit = slope * effect / sum(facts.values())
                for fact, share in facts.items():
                    terms[code_of(fact)] = terms.get(code_of(fact), 0.0) + unit * share
            elif effect:
                said = code if value else at_zero
                terms[said] = terms.get(said, 0.0) + slope * effect
        return terms

    @lazy
    def _ordinary(self) -> float:
        return float(self._classifier.decide(np.array([self._typical]))[0])

    def _asked(
        self, decision: float, row: list[float], usual: list[float]
    ) -> tuple[float, list[float]]:
        """The decision on an ordinary message, and how far each reason moves this one's."""
        leaders = np.unique(self._leaders)
        if len(leaders) == 1 and not self._sums:  # Without its one reason, all mail is alike.
            return self._ordinary, [decision - self._ordinary, *[0.0] * (len(usual) - 1)]
        rows = np.where(self._leaders == leaders[:, np.newaxis], usual, row)
        moved = np.zeros(len(usual))
        moved[leaders] = decision - self._classifier.decide(rows)
        return self._ordinary, list(moved.tolist())


def of_memory(
    by_column: Mapping[str, float], held: Recollection, has_sender: bool
) -> dict[str, float]:
    """Memory's points as terms of a score.

    Every sender gets those of `memory:mature`, so they are what being a stranger costs.
    """
    if held.address_good or held.address_bad:
        sender = "known-sender" if held.address_good > held.address_bad else "bad-address"
    else:
        sender = "new-sender" if held.met or held.ruling == "rescued" else "first-mail"
    points = {sender: 0.0} if has_sender else {}
    for name, value in by_column.items():
        code = sender if name == "memory:mature" else code_of(name)
        points[code] = points.get(code, 0.0) + value
    return points

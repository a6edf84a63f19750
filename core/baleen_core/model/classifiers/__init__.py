"""Trained classifiers in the form that is served: arrays and numpy, nothing else.

A model file keeps a classifier's `kind` and `arrays()`, and `restore` makes it again. Arrays
that do not fit are a ValueError there, so that `decide` can neither fail nor run on for ever.
"""

from collections.abc import Callable

import numpy as np

from baleen_core.model.classifiers.bounded import BoundedLinear
from baleen_core.model.classifiers.forest import Forest, RotatedForest
from baleen_core.model.classifiers.interface import Arrays, Classifier
from baleen_core.model.classifiers.kernel import RbfMachine
from baleen_core.model.classifiers.linear import Linear
from baleen_core.model.classifiers.perceptron import Perceptron
from baleen_core.model.classifiers.recurrent import Recurrent
from baleen_core.model.classifiers.scaled import SCALED, Scaled, Scaling

__all__ = ["Classifier", "ignored_columns", "one_row", "restore"]

_KINDS: dict[str, Callable[[Arrays, int], Classifier]] = {
    Linear.kind: Linear.restore,
    BoundedLinear.kind: BoundedLinear.restore,
    Forest.kind: Forest.restore,
    RotatedForest.kind: RotatedForest.restore,
    RbfMachine.kind: RbfMachine.restore,
    Perceptron.kind: Perceptron.restore,
    Recurrent.kind: Recurrent.restore,
}


def restore(kind: str, arrays: Arrays, n_columns: int) -> Classifier:
    """Make the classifier that `arrays` describe, for rows of `n_columns`, without copying them."""
    plain_kind = kind.removeprefix(SCALED)
    if plain_kind not in _KINDS:
        raise ValueError(f"unknown kind of classifier {kind!r}")
    if n_columns < 1:
        raise ValueError("a classifier needs at least one column")
    classifier = _KINDS[plain_kind](arrays, n_columns)
    if kind == plain_kind:
        return classifier
    return Scaled(Scaling.restore(arrays, n_columns), classifier)


def one_row(
    classifier: Classifier,
) -> Callable[[list[float]], tuple[float, list[float], list[float]]]:
    """The quickest way to a decision on a single row, in the form of `BoundedLinear.weigh`."""
    if isinstance(classifier, BoundedLinear):
        return classifier.weigh
    return lambda row: (float(classifier.decide(np.array([row], dtype=np.float64))[0]), row, [])


def ignored_columns(classifier: Classifier) -> set[int]:
    """The places of the columns that are known to have no part in any decision."""
    if not isinstance(classifier, BoundedLinear):
        return set()
    return set(np.flatnonzero(~classifier.weights.any(axis=0)).tolist())

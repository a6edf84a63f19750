"""Rotation forest (Rodríguez, Kuncheva and Alonso, 2006).

For each tree the columns are dealt into small groups, and each group is turned to the principal
axes of a random sample of the rows. The tree then learns from all rows and all components.
"""

from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.tree import DecisionTreeClassifier

from baleen_core.model.classifiers import Classifier
from baleen_core.model.classifiers.forest import MAX_DEPTH, RotatedForest, log_odds, rotate
from baleen_core.model.classifiers.interface import Array, Floats
from baleen_core.model.classifiers.scaled import Scaled
from baleen_trainer.classifiers.binary import BinaryClassifier, Labels, draw_seed
from baleen_trainer.classifiers.scaling import fit_scaling
from baleen_trainer.classifiers.served import flatten

SAMPLE_SHARE = 0.75


class RotationForest(BinaryClassifier):
    """`group_size` columns turn together; `max_features` limits those tried at each split."""

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        group_size: int = 3,
        max_features: float | str | None = "sqrt",
        logarithm: bool = True,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.group_size = group_size
        self.max_features = max_features
        self.logarithm = logarithm
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _learn(self, rows: Floats, positive: Labels) -> None:
        if self.n_estimators < 1 or self.group_size < 1:
            raise ValueError("n_estimators and group_size must be at least 1")
        self.scaling_ = fit_scaling(rows, logarithm=self.logarithm, min_max=True)
        scaled = self.scaling_.apply(rows)
        generators = np.random.default_rng(draw_seed(self.random_state)).spawn(self.n_estimators)
        self.estimators_: list[RotatedTree] = Parallel(self.n_jobs, prefer="threads")(
            delayed(RotatedTree)(scaled, positive, self.group_size, self.max_features, rng)
            for rng in generators
        )

    def _decide(self, rows: Floats) -> Floats:
        scaled = self.scaling_.apply(rows)
        return log_odds(np.mean([tree.vote(scaled) for tree in self.estimators_], axis=0))

    def export(self) -> Classifier:
        trees = self.estimators_
        forest = flatten(
            [tree.tree.tree_ for tree in trees],
            [tree.votes for tree in trees],
            column_step=trees[0].members.size,
        )
        members = np.concatenate([tree.members for tree in trees])
        axes = np.concatenate([tree.axes for tree in trees])
        return Scaled(self.scaling_, RotatedForest(members, axes, forest))


class RotatedTree:
    """One rotation, and the tree that is grown on it."""

    def __init__(
        self,
        rows: Floats,
        positive: Labels,
        group_size: int,
        max_features: float | str | None,
        rng: np.random.Generator,
    ) -> None:
        self.members = _deal(rows.shape[1], group_size, rng)
        self.axes = np.array(
            [_principal_axes(rows[:, group], positive, rng) for group in self.members]
        )
        self.tree = DecisionTreeClassifier(
            criterion="entropy",
            max_depth=MAX_DEPTH,
            max_features=max_features,
            random_state=int(rng.integers(2**31)),
        ).fit(rotate(rows, self.members, self.axes), positive)
        # Laplace's correction lets a large pure leaf outvote a small one. Without it much ham
        # and spam tie at the top score, and no threshold can keep false positives low.
        counts = self.tree.tree_.n_node_samples
        self.votes: Floats = (self.tree.tree_.value[:, 0, 1] * counts + 1) / (counts + 2)

    def vote(self, rows: Floats) -> Floats:
        votes: Floats = self.votes[self.tree.apply(rotate(rows, self.members, self.axes))]
        return votes


def _deal(n_columns: int, group_size: int, rng: np.random.Generator) -> Array:
    """Shuffle the columns into groups of one size; the first columns also fill the last group."""
    size = min(group_size, n_columns)
    groups = -(-n_columns // size)
    return np.resize(rng.permutation(n_columns), (groups, size)).astype(np.int32)


def _principal_axes(rows: Floats, positive: Labels, rng: np.random.Generator) -> Floats:
    """The principal axes of a bootstrap sample from one class or from both."""
    pool = (rows, rows[positive], rows[~positive])[rng.integers(3)]
    sample = pool[rng.integers(len(pool), size=max(2, round(SAMPLE_SHARE * len(pool))))]
    centred = sample - sample.mean(axis=0)
    axes: Floats = np.linalg.eigh(centred.T @ centred).eigenvectors
    return axes

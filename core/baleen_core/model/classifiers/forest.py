"""Random forests and rotation forests: all the trees in flat arrays, walked together."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from baleen_core.model.classifiers.interface import Array, Arrays, Floats, indices, reals

MAX_DEPTH = 256
MAX_TREES = 10_000
# Keeps the log-odds of a unanimous vote finite.
VOTE_SMOOTHING = 1e-3
_FLOAT32_MAX = float(np.finfo(np.float32).max)
_ROWS_AT_ONCE = 256


def log_odds(votes: Floats) -> Floats:
    """A forest's decision, from the share of its votes that is for the positive class."""
    return np.log((votes + VOTE_SMOOTHING) / (1 - votes + VOTE_SMOOTHING))


@dataclass(frozen=True, eq=False)
class Forest:
    """A row goes from a node to `children[node, row[column[node]] > threshold[node]]`.

    A leaf is its own two children, and `vote` is its share for the positive class.
    """

    kind: ClassVar[str] = "forest"

    roots: Array
    column: Array
    threshold: Floats
    children: Array
    vote: Floats

    @classmethod
    def restore(cls, arrays: Arrays, n_columns: int) -> Self:
        vote = reals(arrays, "vote", None)
        if vote.min() < 0 or vote.max() > 1:
            raise ValueError("a tree's vote is not between 0 and 1")
        nodes = len(vote)
        forest = cls(
            roots=indices(arrays, "roots", None, below=nodes),
            column=indices(arrays, "column", nodes, below=n_columns),
            threshold=reals(arrays, "threshold", nodes),
            children=indices(arrays, "children", nodes, 2, below=nodes),
            vote=vote,
        )
        forest._check_size()
        return forest

    def _check_size(self) -> None:
        if len(self.roots) > MAX_TREES:
            raise ValueError(f"the forest has more than {MAX_TREES} trees")
        level, seen = self.roots, 0
        for _ in range(MAX_DEPTH + 1):
            seen += len(level)
            if seen > len(self.vote):
                raise ValueError("the forest's nodes do not form trees")
            below = self.children[level]
            level = below[below != level[:, None]]
            if not level.size:
                return
        raise ValueError(f"a tree is more than {MAX_DEPTH} levels deep")

    def arrays(self) -> dict[str, Array]:
        return dict(vars(self))

    def decide(self, rows: Floats) -> Floats:
        # scikit-learn's trees learn and compare in single precision.
        single = rows.clip(-_FLOAT32_MAX, _FLOAT32_MAX).astype(np.float32)
        nodes = np.tile(self.roots.astype(np.intp), (len(rows), 1))
        row_starts = np.arange(len(rows))[:, None] * rows.shape[1]
        for _ in range(MAX_DEPTH):
            values = single.take(row_starts + self.column.take(nodes))
            below = self.children.take(2 * nodes + (values > self.threshold.take(nodes)))
            if (below == nodes).all():
                break
            nodes = below
        return log_odds(self.vote.take(nodes).mean(axis=1, dtype=np.float64))


def rotate(rows: Floats, members: Array, axes: Floats) -> Floats:
    """Project each small group of columns on its own axes.

    `members` is (groups, size) and names columns; `axes` is (groups, size, size). The sum is
    spelled out so that a row gives the same bits alone as in a batch, which BLAS does not promise.
    """
    rotated = np.zeros((len(rows), *members.shape))
    for place in range(members.shape[1]):
        rotated += rows[:, members[:, place], None] * axes[:, place]
    return rotated.reshape(len(rows), members.size)


@dataclass(frozen=True, eq=False)
class RotatedForest:
    """A forest over rotated columns. The groups of all its trees stand one after another."""

    kind: ClassVar[str] = "rotation-forest"

    members: Array
    axes: Floats
    forest: Forest

    @classmethod
    def restore(cls, arrays: Arrays, n_columns: int) -> Self:
        members = indices(arrays, "members", None, None, below=n_columns)
        groups, size = members.shape
        axes = reals(arrays, "axes", groups, size, size)
        return cls(members, axes, Forest.restore(arrays, members.size))

    def arrays(self) -> dict[str, Array]:
        return {"members": self.members, "axes": self.axes, **self.forest.arrays()}

    def decide(self, rows: Floats) -> Floats:
        decisions = np.empty(len(rows))
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            decisions[part] = self.forest.decide(rotate(rows[part], self.members, self.axes))
        return decisions

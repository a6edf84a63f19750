"""A weighted sum in which no column counts for more than it did in training.

The default recipe serves this, so that one extreme column cannot outweigh all the others.
"""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from baleen_core.classifiers.interface import Array, Arrays, Floats, reals


class BoundedLinear:
    """`clip(rows, low, high) @ weights + bias`."""

    kind = "bounded"

    def __init__(self, low: ArrayLike, high: ArrayLike, weights: ArrayLike, bias: float) -> None:
        self.low: Floats = np.asarray(low, dtype=np.float64)
        self.high: Floats = np.asarray(high, dtype=np.float64)
        self.weights: Floats = np.asarray(weights, dtype=np.float64)
        self.bias = float(bias)

    @classmethod
    def restore(cls, arrays: Arrays, n_columns: int) -> Self:
        low, high, weights = (reals(arrays, name, n_columns) for name in ("low", "high", "weights"))
        if (low > high).any():
            raise ValueError("a column's lower bound is above its upper bound")
        return cls(low, high, weights, reals(arrays, "bias", 1)[0])

    def arrays(self) -> dict[str, Array]:
        return {**vars(self), "bias": np.array([self.bias])}

    def decide(self, rows: Floats) -> Floats:
        # Several times quicker than clip() on a single row.
        return np.minimum(np.maximum(rows, self.low), self.high) @ self.weights + self.bias

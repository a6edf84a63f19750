"""The highest of a few weighted sums, in which no column counts for more than it did in training.

The default recipe serves this. The bounds keep one extreme column from outweighing all the others,
and its second sum reads only columns that padding can't dilute.
"""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from baleen_core.classifiers.interface import Array, Arrays, Floats, reals


class BoundedLinear:
    """`max(clip(rows, low, high) @ weights.T + bias)`, with a row of weights for each sum."""

    kind = "bounded"

    def __init__(
        self, low: ArrayLike, high: ArrayLike, weights: ArrayLike, bias: ArrayLike
    ) -> None:
        self.low: Floats = np.asarray(low, dtype=np.float64)
        self.high: Floats = np.asarray(high, dtype=np.float64)
        self.weights: Floats = np.atleast_2d(np.asarray(weights, dtype=np.float64))
        self.bias: Floats = np.atleast_1d(np.asarray(bias, dtype=np.float64))

    @classmethod
    def restore(cls, arrays: Arrays, n_columns: int) -> Self:
        low, high = reals(arrays, "low", n_columns), reals(arrays, "high", n_columns)
        if (low > high).any():
            raise ValueError("a column's lower bound is above its upper bound")
        weights = reals(arrays, "weights", None, n_columns)
        return cls(low, high, weights, reals(arrays, "bias", len(weights)))

    def arrays(self) -> dict[str, Array]:
        return dict(vars(self))

    def decide(self, rows: Floats) -> Floats:
        # Several times quicker than clip() on a single row.
        sums = np.minimum(np.maximum(rows, self.low), self.high) @ self.weights.T + self.bias
        highest: Floats = np.maximum.reduce(sums, axis=1)
        return highest

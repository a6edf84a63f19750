"""A weighted sum in which no column counts for more than it did in training, and a floor under it.

The default recipe serves this. The bounds keep one extreme column from outweighing all the others,
and the floor is made of columns that padding can't dilute.
"""

from operator import mul
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from baleen_core.model.classifiers.interface import Array, Arrays, Floats, reals


class BoundedLinear:
    """Weighted sums of the clipped columns, one for each row of `weights`.

    The decision is the first sum, or the lowest of the others if that is higher.
    """

    kind = "bounded"

    def __init__(
        self, low: ArrayLike, high: ArrayLike, weights: ArrayLike, bias: ArrayLike
    ) -> None:
        self.low: Floats = np.asarray(low, dtype=np.float64)
        self.high: Floats = np.asarray(high, dtype=np.float64)
        self.weights: Floats = np.atleast_2d(np.asarray(weights, dtype=np.float64))
        self.bias: Floats = np.atleast_1d(np.asarray(bias, dtype=np.float64))
        self._bounds: list[list[float]] = [self.low.tolist(), self.high.tolist()]
        self._sums = list(zip(self.weights.tolist(), self.bias.tolist(), strict=True))

    @classmethod
    def restore(cls, arrays: Arrays, n_columns: int) -> Self:
        low, high = reals(arrays, "low", n_columns), reals(arrays, "high", n_columns)
        if (low > high).any():
            raise ValueError("a column's lower bound is above its upper bound")
        weights = reals(arrays, "weights", None, n_columns)
        return cls(low, high, weights, reals(arrays, "bias", len(weights)))

    def arrays(self) -> dict[str, Array]:
        return {"low": self.low, "high": self.high, "weights": self.weights, "bias": self.bias}

    def decide(self, rows: Floats) -> Floats:
        sums = rows.clip(self.low, self.high) @ self.weights.T + self.bias
        floor = sums[:, 1:].min(axis=1) if len(self.bias) > 1 else -np.inf
        return np.asarray(np.maximum(sums[:, 0], floor))

    def weigh(self, row: list[float]) -> tuple[float, list[float], list[float]]:
        """The decision, the clipped row, and the weights of the sum that decided.

        In plain Python, which for one short row costs a fraction of what numpy's calls do.
        """
        clipped = [
            low if value < low else high if value > high else value
            for value, low, high in zip(row, *self._bounds, strict=True)
        ]
        sums = [sum(map(mul, clipped, weights), bias) for weights, bias in self._sums]
        decision = max(sums[0], min(sums[1:], default=sums[0]))
        return float(decision), clipped, self._sums[sums.index(decision)][0]

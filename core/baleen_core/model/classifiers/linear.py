"""A weighted sum of the columns."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from baleen_core.model.classifiers.interface import Array, Arrays, Floats, reals


class Linear:
    """`rows @ weights + bias`."""

    kind = "linear"

    def __init__(self, weights: ArrayLike, bias: float) -> None:
        self.weights: Floats = np.asarray(weights, dtype=np.float64)
        self.bias = float(bias)

    @classmethod
    def restore(cls, arrays: Arrays, n_columns: int) -> Self:
        return cls(reals(arrays, "weights", n_columns), reals(arrays, "bias", 1)[0])

    def arrays(self) -> dict[str, Array]:
        return {"weights": self.weights, "bias": np.array([self.bias])}

    def decide(self, rows: Floats) -> Floats:
        return rows @ self.weights + self.bias

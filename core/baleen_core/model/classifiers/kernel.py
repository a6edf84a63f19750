"""A support vector machine with the radial basis kernel."""

from typing import Self

import numpy as np

from baleen_core.model.classifiers.interface import Array, Arrays, Floats, reals

_ROWS_AT_ONCE = 512


class RbfMachine:
    """`bias + sum(weights * exp(-gamma * |row - vectors|^2))`."""

    kind = "rbf-svm"

    def __init__(self, vectors: Floats, weights: Floats, bias: float, gamma: float) -> None:
        self.vectors = vectors
        self.weights = weights
        self.bias = float(bias)
        self.gamma = float(gamma)
        self._squares = np.square(vectors, dtype=np.float64).sum(axis=1)

    @classmethod
    def restore(cls, arrays: Arrays, n_columns: int) -> Self:
        vectors = reals(arrays, "vectors", None, n_columns)
        gamma = reals(arrays, "gamma", 1)[0]
        if gamma < 0:
            raise ValueError("the kernel's gamma is negative")
        weights = reals(arrays, "weights", len(vectors))
        return cls(vectors, weights, reals(arrays, "bias", 1)[0], gamma)

    def arrays(self) -> dict[str, Array]:
        return {
            "vectors": self.vectors,
            "weights": self.weights,
            "bias": np.array([self.bias]),
            "gamma": np.array([self.gamma]),
        }

    def decide(self, rows: Floats) -> Floats:
        decisions = np.empty(len(rows))
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = rows[start : start + _ROWS_AT_ONCE]
            squares = np.square(part).sum(axis=1, keepdims=True)
            distances = np.maximum(squares - 2 * part @ self.vectors.T + self._squares, 0)
            kernel = np.exp(-self.gamma * distances)
            decisions[start : start + _ROWS_AT_ONCE] = kernel @ self.weights + self.bias
        return decisions

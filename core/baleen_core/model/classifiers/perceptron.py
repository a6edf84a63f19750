"""A multilayer perceptron with tanh units and one linear output."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from baleen_core.model.classifiers.interface import Array, Arrays, Floats, reals

MAX_LAYERS = 16


@dataclass(frozen=True, eq=False)
class Perceptron:
    """Each layer is a matrix of (inputs + 1, units), whose last row holds the biases."""

    kind: ClassVar[str] = "mlp"

    layers: tuple[Floats, ...]

    @classmethod
    def restore(cls, arrays: Arrays, n_columns: int) -> Self:
        layers = [reals(arrays, "layer0", n_columns + 1, None)]
        while (name := f"layer{len(layers)}") in arrays:
            if len(layers) == MAX_LAYERS:
                raise ValueError(f"the network has more than {MAX_LAYERS} layers")
            layers.append(reals(arrays, name, layers[-1].shape[1] + 1, None))
        if layers[-1].shape[1] != 1:
            raise ValueError("the network's last layer must have one unit")
        return cls(tuple(layers))

    def arrays(self) -> dict[str, Array]:
        return {f"layer{number}": layer for number, layer in enumerate(self.layers)}

    def decide(self, rows: Floats) -> Floats:
        *hidden, output = self.layers
        for layer in hidden:
            rows = np.tanh(rows @ layer[:-1] + layer[-1])
        decisions: Floats = rows @ output[:-1, 0] + output[-1, 0]
        return decisions

"""The stacked residual recurrent network (SRRNN), over rows of word ids in which 0 is padding.

Every layer is a bidirectional LSTM. One above the first reads the layer below joined to the
words' own embeddings. The decision is a weighted sum of the top layer's largest outputs.
A row with no words is no evidence either way, and its decision is 0.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from baleen_core.model.classifiers.interface import Array, Arrays, Floats, reals

MAX_LAYERS = 8
MAX_UNITS = 512
MAX_WORDS = 1024
DIRECTIONS = 2
GATES = 4  # input, forget, candidate, output: PyTorch's order
# An LSTM's outputs lie above this, so padding that is set to it is never the largest.
FLOOR = -1.0
_ROWS_AT_ONCE = 64


def word_ids(rows: Floats, vocabulary: int) -> Array:
    """Rows as positions in the embedding. A number outside it counts as padding."""
    known = (rows >= 0) & (rows < vocabulary)
    return np.where(known, rows, 0).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Layer:
    """The forward and the backward LSTM of one layer, stacked on the first axis."""

    inputs: Array  # (directions, inputs, gates * units)
    states: Array  # (directions, units, gates * units)
    biases: Array  # (directions, gates * units)

    def read(self, sequences: Floats) -> Floats:
        """From (steps, rows, inputs) to (steps, rows, directions * units)."""
        units = self.states.shape[1]
        both_ways = np.stack([sequences, sequences[::-1]], axis=1)
        drives = both_ways @ self.inputs.astype(np.float64) + self.biases[:, None]
        states = self.states.astype(np.float64)
        outputs = np.empty((*drives.shape[:-1], units))
        state = cell = np.zeros(outputs.shape[1:])
        for step, drive in enumerate(drives):
            gates = drive + state @ states
            opening = 0.5 + 0.5 * np.tanh(0.5 * gates)  # the logistic function, free of overflow
            candidate = np.tanh(gates[..., 2 * units : 3 * units])
            cell = opening[..., units : 2 * units] * cell + opening[..., :units] * candidate
            state = outputs[step] = opening[..., 3 * units :] * np.tanh(cell)
        return np.concatenate([outputs[:, 0], outputs[::-1, 1]], axis=-1)


@dataclass(frozen=True, eq=False)
class Recurrent:
    """`output` holds a weight for each output of the top layer, and then the bias."""

    kind: ClassVar[str] = "srrnn"

    embedding: Array
    layers: tuple[Layer, ...]
    output: Array

    @classmethod
    def restore(cls, arrays: Arrays, n_columns: int) -> Self:
        if n_columns > MAX_WORDS:
            raise ValueError(f"the network reads more than {MAX_WORDS} words")
        embedding = reals(arrays, "embedding", None, None)
        width = embedding.shape[1]
        units = reals(arrays, "states0", DIRECTIONS, None, None).shape[1]
        if max(width, units) > MAX_UNITS:
            raise ValueError(f"the network is more than {MAX_UNITS} units wide")
        layers: list[Layer] = []
        while f"states{len(layers)}" in arrays:
            if len(layers) == MAX_LAYERS:
                raise ValueError(f"the network has more than {MAX_LAYERS} layers")
            inputs = width + DIRECTIONS * units if layers else width
            layers.append(_restore_layer(arrays, len(layers), inputs, units))
        return cls(embedding, tuple(layers), reals(arrays, "output", DIRECTIONS * units + 1))

    def arrays(self) -> dict[str, Array]:
        arrays = {"embedding": self.embedding, "output": self.output}
        for number, layer in enumerate(self.layers):
            arrays |= {f"{name}{number}": array for name, array in vars(layer).items()}
        return arrays

    def decide(self, rows: Floats) -> Floats:
        ids = word_ids(rows, len(self.embedding))
        decisions = np.empty(len(rows))
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            decisions[part] = self._largest_outputs(ids[part].T) @ self.output[:-1]
        return np.where(ids.any(axis=1), decisions + self.output[-1], 0.0)

    def _largest_outputs(self, ids: Array) -> Floats:
        words = self.embedding[ids].astype(np.float64)
        outputs = self.layers[0].read(words)
        for layer in self.layers[1:]:
            outputs = layer.read(np.concatenate([outputs, words], axis=-1))
        outputs[ids == 0] = FLOOR
        largest: Floats = outputs.max(axis=0)
        return largest


def _restore_layer(arrays: Arrays, number: int, inputs: int, units: int) -> Layer:
    return Layer(
        inputs=reals(arrays, f"inputs{number}", DIRECTIONS, inputs, GATES * units),
        states=reals(arrays, f"states{number}", DIRECTIONS, units, GATES * units),
        biases=reals(arrays, f"biases{number}", DIRECTIONS, GATES * units),
    )

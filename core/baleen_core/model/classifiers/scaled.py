"""Scaling of each column, in front of a classifier that needs it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from baleen_core.model.classifiers.interface import Array, Arrays, Classifier, Floats, reals

SCALED = "scaled-"


@dataclass(frozen=True, eq=False)
class Scaling:
    """`x * factor + offset`, after `x = arcsinh(x * gain)` if there is a gain.

    The arcsinh is a logarithm that also takes zero and negative numbers.
    """

    factor: Floats
    offset: Floats
    gain: Floats | None = None

    @classmethod
    def restore(cls, arrays: Arrays, n_columns: int) -> Self:
        gain = reals(arrays, "gain", n_columns) if "gain" in arrays else None
        return cls(reals(arrays, "factor", n_columns), reals(arrays, "offset", n_columns), gain)

    def arrays(self) -> dict[str, Array]:
        arrays = {"factor": self.factor, "offset": self.offset}
        return arrays if self.gain is None else {**arrays, "gain": self.gain}

    def apply(self, rows: Floats) -> Floats:
        if self.gain is not None:
            rows = np.arcsinh(rows * self.gain)
        return rows * self.factor + self.offset


@dataclass(frozen=True, eq=False)
class Scaled:
    """A classifier that sees its columns through a `Scaling`."""

    scaling: Scaling
    classifier: Classifier

    @property
    def kind(self) -> str:
        return SCALED + self.classifier.kind

    def arrays(self) -> dict[str, Array]:
        return {**self.scaling.arrays(), **self.classifier.arrays()}

    def decide(self, rows: Floats) -> Floats:
        return self.classifier.decide(self.scaling.apply(rows))

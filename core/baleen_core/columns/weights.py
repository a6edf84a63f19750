"""A linear model over one view's hashes, whose score is an `evidence` column.

Each slot has a weight and a mass. The score is the sum of the weights that a message touches,
over a power of the sum of their masses, so that a long message doesn't count for more.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from baleen_core.columns.hashing import Table

Floats = NDArray[np.float64]
_LARGEST = np.iinfo(np.int16).max
_PASSAGE_UNIT = 30.0


@dataclass(frozen=True, slots=True)
class Formula:
    """Turns the sums of a message's weights and masses into its score."""

    weight_unit: float
    mass_unit: float
    floor: float
    power: float

    def __call__(self, weights: float, masses: float) -> float:
        return (
            self.weight_unit * weights / math.pow(self.mass_unit * masses + self.floor, self.power)
        )


class Evidence:
    """A view's weights. Each row of `table` has a slot's weight and mass, as 16-bit integers."""

    def __init__(self, table: NDArray[np.int16], formula: Formula) -> None:
        self.slots = Table(table)
        if not (formula.floor > 0 and formula.mass_unit >= 0 and 0 <= formula.power <= 1):
            raise ValueError("an evidence formula is out of range")
        if table[:, 1].min() < 0:
            raise ValueError("an evidence table has a negative mass")
        self.table, self.formula = table, formula

    @classmethod
    def rounded(
        cls, weights: Floats, masses: Floats, used: NDArray[np.bool_], *, floor: float, power: float
    ) -> Self:
        """Round the weights and masses of the `used` slots into a table. The others get none."""
        weight_unit = float(np.abs(weights).max()) / _LARGEST or 1.0
        mass_unit = float(masses.max()) / _LARGEST or 1.0
        table = np.zeros((len(used), 2), dtype=np.int16)
        slots = np.flatnonzero(used)
        table[slots, 0] = np.rint(weights / weight_unit)
        table[slots, 1] = np.rint(masses / mass_unit)
        return cls(table, Formula(weight_unit, mass_unit, floor, power))

    def score(self, hashes: bytes) -> float:
        return self.formula(*self.slots.sums(hashes))

    def score_passage(self, words: bytes) -> float:
        """Score only the spammiest run of words, wherever it stands, so padding can't dilute it."""
        weight, _ = self.slots.sums(self.slots.passage(words))
        return math.log1p(max(weight, 0) * abs(self.formula.weight_unit) / _PASSAGE_UNIT)

"""A linear model over one view's hashes, whose score is an `evidence` column.

Each slot has a weight and a mass. The score is the sum of the weights that a message touches,
over a power of the sum of their masses, so that a long message doesn't count for more.
"""

import math
from dataclasses import dataclass
from typing import Self, overload

import numpy as np
from numpy.typing import NDArray

from baleen_core.columns.hashing import Hashes, distinct

Floats = NDArray[np.float64]
_LARGEST = np.iinfo(np.int16).max


@dataclass(frozen=True, slots=True)
class Formula:
    """`weight_unit * weights / (mass_unit * masses + floor) ** power`, over the sums."""

    weight_unit: float
    mass_unit: float
    floor: float
    power: float

    @overload
    def __call__(self, weights: float, masses: float) -> float: ...
    @overload
    def __call__(self, weights: Floats, masses: Floats) -> Floats: ...
    def __call__(self, weights: float | Floats, masses: float | Floats) -> float | Floats:
        return self.weight_unit * weights / (self.mass_unit * masses + self.floor) ** self.power


class Evidence:
    """`table` has a row of two 16-bit integers for each slot, so one cache miss fetches both."""

    def __init__(self, table: NDArray[np.int16], formula: Formula) -> None:
        slots = len(table)
        if table.dtype != np.int16 or table.shape != (slots, 2) or slots.bit_count() != 1:
            raise ValueError("an evidence table has the wrong shape")
        if not (formula.floor > 0 and formula.mass_unit >= 0 and 0 <= formula.power <= 1):
            raise ValueError("an evidence formula is out of range")
        if table[:, 1].min() < 0:
            raise ValueError("an evidence table has a negative mass")
        self.table, self.formula = table, formula
        self._shift = np.uint32(33 - slots.bit_length())

    @classmethod
    def rounded(cls, weights: Floats, masses: Floats, *, floor: float, power: float) -> Self:
        weight_unit = float(np.abs(weights).max()) / _LARGEST or 1.0
        mass_unit = float(masses.max()) / _LARGEST or 1.0
        table = np.empty((len(weights), 2), dtype=np.int16)
        table[:, 0], table[:, 1] = np.rint(weights / weight_unit), np.rint(masses / mass_unit)
        return cls(table, Formula(weight_unit, mass_unit, floor, power))

    def rows(self, hashes: Hashes) -> NDArray[np.int16]:
        """The weight and the mass of each hash."""
        return self.table.take(hashes >> self._shift, axis=0)

    def score(self, hashes: Hashes) -> float:
        rows = self.rows(hashes)
        return self.formula(float(np.add.reduce(rows[:, 0])), float(np.add.reduce(rows[:, 1])))


class Passage(Evidence):
    """Scores only the spammiest run of words, wherever it stands, so that padding can't dilute it.

    It takes a message's words in order and then their pairs, as `with_pairs` gives them.
    """

    HAM_FACTOR = 3  # ordinary words soon end a passage
    UNIT = 30.0

    def score(self, hashes: Hashes) -> float:
        count = (len(hashes) + 1) // 2
        weights = self.rows(hashes)[:, 0].astype(np.int64)
        gains = np.zeros(count + 1, dtype=np.int64)
        gains[1:] = weights[:count]
        gains[2:] += weights[count:]
        totals = np.add.accumulate(np.minimum(gains, self.HAM_FACTOR * gains))
        end = int((totals - np.minimum.accumulate(totals)).argmax())
        if not end:
            return 0.0
        start = int(totals[:end].argmin())
        # Each word counts once, so that a table of repeated figures is no long passage.
        passage = np.concatenate((hashes[start:end], hashes[count + start : count + end - 1]))
        total = int(np.add.reduce(self.rows(distinct(passage))[:, 0]))
        return math.log1p(max(total, 0) * abs(self.formula.weight_unit) / self.UNIT)

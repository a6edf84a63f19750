"""A share of messages, with the interval that so many messages can support."""

import math
from dataclasses import dataclass

_Z = 1.959964  # two-sided 95%


@dataclass(frozen=True)
class Rate:
    """`count` out of `total`. With no data, the value and its bounds are NaN, never 0."""

    count: float
    total: float

    @property
    def value(self) -> float:
        return self.count / self.total if self.total else math.nan

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% score interval."""
        if not self.total:
            return math.nan, math.nan
        share, spread = self.value, _Z**2 / self.total
        centre = (share + spread / 2) / (1 + spread)
        half = math.sqrt(spread * (share * (1 - share) + spread / 4)) / (1 + spread)
        return (
            centre - half if self.count > 0 else 0.0,
            centre + half if self.count < self.total else 1.0,
        )

    def __str__(self) -> str:
        if not self.total:
            return "no data"
        low, high = self.interval
        counts = f"{self.count:,.0f} of {self.total:,.0f}"
        return f"{self.value:.2%} ({counts}; 95% interval {low:.2%} to {high:.2%})"

"""Folds that are blocks in time.

Each class is cut by its own order of arrival, so every block has its share of both even when the
inboxes span years and Junk spans weeks.
"""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Flags = NDArray[np.bool_]
Blocks = NDArray[np.intp]
Item = TypeVar("Item")

BLOCKS = 5
HOLDOUT = BLOCKS - 1


def time_blocks(labels: Flags, count: int = BLOCKS, counted: Flags | None = None) -> Blocks:
    """Each row's block, for rows that are oldest first. `counted` rows are shared out evenly."""
    blocks = np.zeros(len(labels), dtype=np.intp)
    for label in (False, True):
        rows = np.flatnonzero(labels == label)
        counts = np.ones(len(rows), dtype=bool)
        if counted is not None and counted[rows].sum() >= count:
            counts = counted[rows]
        before = np.cumsum(counts) - counts
        blocks[rows] = np.minimum(before * count // max(counts.sum(), 1), count - 1)
    return blocks


def evenly(items: list[Item], count: int | None) -> list[Item]:
    """Return at most `count` items, spread evenly from the first to the last. None takes all."""
    if count is None or count >= len(items):
        return items
    return [items[step * len(items) // count] for step in range(count)]

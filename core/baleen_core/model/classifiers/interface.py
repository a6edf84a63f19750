"""What every served classifier offers, and the checks on the arrays that it is restored from."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = Mapping[str, Array]
Floats = NDArray[np.float64]

# No trained value comes near this, and products of a few such values are still finite.
MAX_MAGNITUDE = 1e30


class Classifier(Protocol):
    """Turns rows of columns into decisions."""

    @property
    def kind(self) -> str:
        """The name by which `restore` knows it."""

    def arrays(self) -> dict[str, Array]:
        """All that it has learned, as float64, float32 and int32 arrays."""

    def decide(self, rows: Floats) -> Floats:
        """One number for each row, like log-odds: larger is more surely the positive class."""


def reals(arrays: Arrays, name: str, *shape: int | None) -> Array:
    """The named array of finite numbers. None in `shape` stands for any size above zero."""
    array = _shaped(arrays, name, shape)
    if array.dtype not in (np.float32, np.float64):
        raise ValueError(f"array {name!r} does not hold floating-point numbers")
    if not (array.min() >= -MAX_MAGNITUDE and array.max() <= MAX_MAGNITUDE):
        raise ValueError(f"array {name!r} holds a number that is not finite or is too large")
    return array


def indices(arrays: Arrays, name: str, *shape: int | None, below: int) -> Array:
    """The named array of positions in something of length `below`."""
    array = _shaped(arrays, name, shape)
    if array.dtype not in (np.int32, np.int64):
        raise ValueError(f"array {name!r} does not hold integers")
    if array.min() < 0 or array.max() >= below:
        raise ValueError(f"array {name!r} holds an index that is out of range")
    return array


def _shaped(arrays: Arrays, name: str, shape: tuple[int | None, ...]) -> Array:
    if name not in arrays:
        raise ValueError(f"array {name!r} is missing")
    array = arrays[name]
    fits = array.ndim == len(shape) and all(
        wanted in (None, size) for wanted, size in zip(shape, array.shape, strict=True)
    )
    if not fits or array.size == 0:
        raise ValueError(f"array {name!r} has the wrong shape, {array.shape}")
    return array

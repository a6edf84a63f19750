"""An attribute that is computed when it is first read.

Before Python 3.12, `functools.cached_property` takes one lock for all instances of a class, which
costs every message time and lets one slow message hold up the other threads.
"""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class lazy(Generic[T]):
    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self._name = compute, compute.__name__

    def __get__(self, instance: object, owner: type | None = None) -> T:
        value = self._compute(instance)
        setattr(instance, self._name, value)
        return value

"""What a recipe consists of."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Recipe:
    """`selector` and `classifier` make scikit-learn estimators from a seed.

    A selector of None keeps every column. `keywords` is how many words and symbols the
    `keywords` group takes from the training mail.
    """

    name: str
    groups: tuple[str, ...]
    selector: Callable[[int], Any]
    classifier: Callable[[int], Any]
    keywords: int = 94

"""The first words of a message as a sequence of ids, for the recurrent network."""

import zlib
from collections.abc import Callable
from functools import partial

from baleen_core.columns.group import Group, of_counts
from baleen_core.columns.word_counts import WordCounts

LENGTH = 128
IDS = 4096  # 0 pads a short message


def _token(position: int, counted: WordCounts) -> float:
    words = counted.words
    return 1 + zlib.crc32(words[position]) % (IDS - 1) if position < len(words) else 0


COLUMNS: dict[str, Callable[[WordCounts], float]] = {
    f"token:{position}": partial(_token, position) for position in range(LENGTH)
}

GROUP = Group(
    name="tokens",
    place=90,
    in_default=False,
    columns={name: of_counts(count) for name, count in COLUMNS.items()},
)

"""Recognise Spambase's columns under the names that UCI, OpenML, R and pandas give them.

A model whose columns all have these names can score live mail. So a table that has been scaled,
and no longer holds what the names mean, doesn't get them.
"""

import re
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from baleen_core.columns.groups.spambase import NAMES

_WORDS = 48
_FREQUENCIES = 54
_NUMBERED = re.compile(r"(?:column|col|v|x|a|f|att|attr|attribute|feature|var)?[ _.]?\d+")
_KERNLAB = (
    *("charsemicolon", "charroundbracket", "charsquarebracket", "charexclamation"),
    *("chardollar", "charhash", "capitalave", "capitallong", "capitaltotal"),
)
_ALIASES = dict(zip((*NAMES, *_KERNLAB), (*NAMES, *NAMES[_WORDS:]), strict=True))


def rename(names: list[str], rows: NDArray[np.float64]) -> list[str]:
    spelled = [unquote(name).lower().replace(" ", "_").strip("'") for name in names]
    if len(names) == len(NAMES) and _in_order(spelled):
        renamed = list(NAMES)
    else:
        renamed = [_ALIASES.get(key, name) for key, name in zip(spelled, names, strict=True)]
    known = [index for index, name in enumerate(renamed) if name in NAMES]
    if all(_fits(renamed[index], rows[:, index]) for index in known):
        return renamed
    return [f"{name} (scaled)" if name in NAMES else name for name in names]


def usual_order(names: list[str]) -> list[int]:
    """Return the columns' indices in UCI's order if they are Spambase's, else as they stand."""
    if set(names) == set(NAMES):
        return [names.index(name) for name in NAMES]
    return list(range(len(names)))


def _in_order(names: list[str]) -> bool:
    """Whether these are Spambase's columns in UCI's order.

    The six symbols' names rarely survive a round through other software, so words decide.
    """
    if all(map(_NUMBERED.fullmatch, names)):
        return True
    words = [re.sub(r"^(word_freq_|num(?=\d))", "", name) for name in names[:_WORDS]]
    agree = words == [name.removeprefix("word_freq_") for name in NAMES[:_WORDS]]
    return agree and all(
        _ALIASES.get(key, name) == name for key, name in zip(names, NAMES, strict=True)
    )


def _fits(name: str, values: NDArray[np.float64]) -> bool:
    if NAMES.index(name) < _FREQUENCIES:
        return bool(((values >= 0) & (values <= 100)).all())
    if name.endswith("average"):
        return bool(((values == 0) | (values >= 1)).all())
    return bool(((values >= 0) & (values % 1 == 0)).all())

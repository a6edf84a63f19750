"""The header fields that carry a verdict: their names, and reading ours back."""

import re
from typing import NamedTuple

ID = "X-Baleen-Id"
OBSERVED_STATUS = "X-Baleen-Status"
TAG = "X-Baleen-Tag"  # What we put before the subject, so that `Message` can drop it again.
FOR = "X-Baleen-For"  # The verdict for some recipients, where it is not that of the other fields.
SPAM = "X-Spam"
FLAG = "X-Spam-Flag"
STATUS = "X-Spam-Status"
SCORE = "X-Spam-Score"
LEVEL = "X-Spam-Level"

# In lower case. Mail clients and Sieve rules act on the second set, whoever wrote it.
OURS = frozenset(map(str.lower, (ID, OBSERVED_STATUS, TAG, FOR)))
ALL = OURS.union(map(str.lower, (SPAM, FLAG, STATUS, SCORE, LEVEL)))

_STATED = re.compile(
    rb"(Yes|No), score=(-?\d{1,9}\.\d)\s+required=\S+\s+reason=([a-z-]{1,40})\s+model=(\w{1,40})"
)


class Stated(NamedTuple):
    verdict: str
    score: float
    reason: str
    model: str


def stated(fields: list[tuple[bytes, bytes]]) -> Stated | None:
    """The verdict that Baleen wrote in a stored message's header, if it wrote one."""
    status = value_of(OBSERVED_STATUS, fields) or value_of(STATUS, fields) or b""
    if value_of(ID, fields) is None or not (found := _STATED.match(status)):
        return None
    answer, score, reason, model = map(bytes.decode, found.groups())
    return Stated("spam" if answer == "Yes" else "ham", float(score), reason, model)


def value_of(name: str, fields: list[tuple[bytes, bytes]]) -> bytes | None:
    """The first field of this name, among the lower-case ones of a parsed header."""
    wanted = name.lower().encode()
    return next((value for found, value in fields if found == wanted), None)


def shown_score(score: float, required: float) -> str:
    """Round to tenths, without letting ham just under the threshold appear to be on it."""
    tenths = round(score * 10)
    return f"{(tenths if score >= required else min(tenths, round(required * 10) - 1)) / 10:.1f}"

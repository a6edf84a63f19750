"""The names of the header fields that carry a verdict."""

ID = "X-Baleen-Id"
OBSERVED_STATUS = "X-Baleen-Status"
TAG = "X-Baleen-Tag"  # What we put before the subject, so that `Message` can drop it again.
SPAM = "X-Spam"
FLAG = "X-Spam-Flag"
STATUS = "X-Spam-Status"
SCORE = "X-Spam-Score"
LEVEL = "X-Spam-Level"

# In lower case. Mail clients and Sieve rules act on the second set, whoever wrote it.
OURS = frozenset(map(str.lower, (ID, OBSERVED_STATUS, TAG)))
ALL = OURS.union(map(str.lower, (SPAM, FLAG, STATUS, SCORE, LEVEL)))


def value_of(name: str, fields: list[tuple[bytes, bytes]]) -> bytes | None:
    """The first field of this name, among the lower-case ones of a parsed header."""
    wanted = name.lower().encode()
    return next((value for found, value in fields if found == wanted), None)


def shown_score(score: float, required: float) -> str:
    """Round to tenths, without letting ham just under the threshold appear to be on it."""
    tenths = round(score * 10)
    return f"{(tenths if score >= required else min(tenths, round(required * 10) - 1)) / 10:.1f}"

"""When a message arrived, in epoch seconds.

The store's own record comes first, then the top Received header, and last the Date header, which
the sender chose. A file's mtime is never used: copying a folder resets it.
"""

import calendar
import re
import time
from email.utils import parsedate_tz

_EARLIEST = 315532800  # 1980: earlier times come from clocks that were never set
_CLOCK_SKEW = 2 * 86400
_HEADER_BYTES = 1 << 16
_MAILDIR_NAME = re.compile(r"(\d{9,10})[._]")
_HEADER_END = re.compile(rb"\n\r?\n")
_RECEIVED = re.compile(rb"^received:(.*(?:\n[ \t].*)*)", re.IGNORECASE | re.MULTILINE)
_DATE = re.compile(rb"^date:(.*(?:\n[ \t].*)*)", re.IGNORECASE | re.MULTILINE)
_ENVELOPE_DATE = re.compile(rb" ((?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? .*)")


def arrival_time(raw: bytes, *, maildir_name: str = "", envelope: bytes = b"") -> float | None:
    if (match := _MAILDIR_NAME.match(maildir_name)) and _is_plausible(int(match[1])):
        return float(match[1])
    if (dated := _ENVELOPE_DATE.search(envelope)) and (stamp := _parse(dated[1])):
        return stamp
    header = header_of(raw)
    for received in _RECEIVED.finditer(header):
        if stamp := _parse(received[1].rpartition(b";")[2]):
            return stamp
    date = _DATE.search(header)
    return _parse(date[1]) if date else None


def header_of(raw: bytes) -> bytes:
    end = _HEADER_END.search(raw, 0, _HEADER_BYTES)
    return raw[: end.start() if end else _HEADER_BYTES]


def _parse(date: bytes) -> float | None:
    """A time with no zone counts as UTC, so that the order is the same on every machine."""
    try:
        fields = parsedate_tz(date[:200].decode("latin-1"))
        if fields is None:
            return None
        stamp = calendar.timegm(fields[:6]) - (fields[9] or 0)
    except (ValueError, OverflowError, IndexError):
        return None
    return float(stamp) if _is_plausible(stamp) else None


def _is_plausible(stamp: int) -> bool:
    return _EARLIEST <= stamp <= time.time() + _CLOCK_SKEW

"""Find a saved message's header below whatever a program, or a person who pasted it, put first.

Delivered mail starts with the server's own fields, so a sender has no say in these lines. Text in
which no header follows is left whole, since a message may have none.
"""

import re

HEAD_BYTES = 2048
MAX_STRAY_LINES = 10
MAIL_FIELD = (
    rb"(?i:from|to|cc|subject|date|received|return-path|delivered-to|reply-to|message-id"
    rb"|mime-version|content-type|dkim-signature|authentication-results|arc-seal|x-[\w-]{1,60})"
    rb"[ \t]*:"
)

_BYTE_ORDER_MARKS = re.compile(rb"(?:\xef\xbb\xbf)*")
_PADDING = re.compile(rb"(?:\xef\xbb\xbf|[\x00-\x09\x0b\x0c\x0e-\x20]){0,16}")
_FIELDS = re.compile(rb"(?:[A-Za-z][\w.-]*[ \t]*:.*\n?(?:[ \t].*\n?)*)+")
_MAIL_FIELD = re.compile(b"^" + MAIL_FIELD, re.MULTILINE)
_STRAY_LINE = re.compile(rb"[^\x00\n]*\n")


def without_preamble(data: bytes) -> bytes:
    """Start at the header, or at the mbox `From ` line above it."""
    data = data[_end_of(_BYTE_ORDER_MARKS, data, 0) :]
    if _MAIL_FIELD.match(data):
        return data
    start, envelope = 0, b""
    for _ in range(MAX_STRAY_LINES + 1):
        at = _end_of(_PADDING, data, start)
        found = _mail_fields(data, at)
        if found > 1 or (found and _end_of(_FIELDS, data, at) == at + HEAD_BYTES):
            return envelope + data[at:]
        line = _STRAY_LINE.match(data, at, HEAD_BYTES)
        if found or not line:
            break
        if line[0].split()[:1] == [b"From"] and not envelope:
            envelope = line[0]
        start = line.end()
    return data


def has_header(raw: bytes) -> bool:
    return _mail_fields(raw, 0) > 0


def _mail_fields(data: bytes, start: int) -> int:
    return len(_MAIL_FIELD.findall(data[start : _end_of(_FIELDS, data, start)]))


def _end_of(pattern: re.Pattern[bytes], data: bytes, start: int) -> int:
    match = pattern.match(data, start, start + HEAD_BYTES)
    return match.end() if match else start

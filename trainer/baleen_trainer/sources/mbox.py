"""Split an mbox into messages, without holding more than one of them in memory.

Not every writer escapes "From " in a body, and many single messages start with a `From ` line.
So a line separates messages only if it reads as an envelope line and a header follows it. Where
the file's first line has some other form, any `From ` line above a field of mail will do.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from baleen_trainer.sources import streams
from baleen_trainer.sources.preamble import MAIL_FIELD

_DATED = (
    rb"[^\r\n]{0,320}? (?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? [^\r\n]{3,16} \d\d?:\d\d?[^\r\n]{0,60}"
)
_UNDATED = rb"(?:\S{1,160}@\S{1,160}|MAILER-DAEMON|-)(?: [\d:/+TZ. -]{0,40})?"
_USUAL = re.compile(rb"From (?:%b|%b)" % (_DATED, _UNDATED))
_FIELD = rb">?From |(?:\xef\xbb\xbf)?(?:[A-Za-z][\w.-]{0,76}:|Microsoft Mail Internet Headers)"
_SEPARATOR, _ANY_SEPARATOR = (
    re.compile(
        rb"\n(%b(?=\r?\n(?:%b|\r?\n))|%b(?=\r?\n%b))\r?\n"
        % (_USUAL.pattern, _FIELD, other, MAIL_FIELD)
    )
    for other in (rb"From *", rb"From(?: (?![ \t]*:)[^\r\n]{0,320})?")
)
_LONGEST_SEPARATOR = 640
_ENVELOPE = re.compile(rb"\s*(From(?: (?![ \t]*:)[^\r\n]{0,998})?)\r?\n")
_ESCAPED = re.compile(rb"^>(>*From )", re.MULTILINE)
# `git format-patch` opens a patch with this date, and people paste patches into mail.
_PATCH_DATE = b" Mon Sep 17 00:00:00 2001"
# Dovecot and UW-IMAP keep a folder's state in a first message that no client shows.
_FOLDER_STATE = re.compile(rb"Subject: DON'T DELETE THIS MESSAGE -- FOLDER INTERNAL DATA")


class Entry(NamedTuple):
    envelope: bytes
    raw: bytes | None  # None if the message is past the size limit
    alone: bool  # whether the file holds no other message


def split_envelope(data: bytes) -> tuple[bytes, bytes]:
    """Return the leading `From ` line, or b"" if there is none, and the rest."""
    match = _ENVELOPE.match(data)
    if match is None or not re.match(_FIELD + rb"|\r?\n", data[match.end() : match.end() + 80]):
        return b"", data
    return match[1], data[match.end() :]


def split(envelope: bytes, blocks: Iterable[bytes]) -> Iterator[Entry]:
    """Yield the messages in `blocks`, which follow the file's first envelope line."""
    patches = envelope.endswith(_PATCH_DATE)
    separator = _SEPARATOR if _USUAL.fullmatch(envelope.rstrip()) else _ANY_SEPARATOR
    buffer = bytearray()
    searched = 0
    first, oversized = True, False
    for block in blocks:
        buffer += block
        while match := separator.search(buffer, searched):
            following = bytes(match[1])
            searched = match.end() - 1
            if following.endswith(_PATCH_DATE) and not patches:
                continue
            raw = None if oversized else bytes(buffer[: match.start() + 1])
            if not (first and raw and _FOLDER_STATE.search(raw, 0, 1024)):
                yield Entry(envelope, raw, alone=False)
            del buffer[: searched + 1]
            envelope, searched, first, oversized = following, 0, False, False
        searched = max(searched, len(buffer) - _LONGEST_SEPARATOR)
        if len(buffer) > streams.MAX_FILE_BYTES:
            del buffer[:searched]
            searched, oversized = 0, True
    if not (first and _FOLDER_STATE.search(buffer, 0, 1024)):
        yield Entry(envelope, None if oversized else bytes(buffer), alone=first)


def unescape(raw: bytes) -> bytes:
    """Undo what writing to an mbox did: the quoting of "From ", and the closing blank line."""
    if b">From " in raw:
        raw = _ESCAPED.sub(rb"\1", raw)
    if raw.endswith(b"\n\r\n"):
        return raw[:-2]
    return raw[:-1] if raw.endswith(b"\n\n") else raw

"""The header of a message or of a MIME part (RFC 5322, 2045, 2047). Nothing here raises."""

import binascii
import re
import unicodedata
from functools import lru_cache
from urllib.parse import unquote_to_bytes

from baleen_core.message import scanning
from baleen_core.message.encodings import from_base64, to_text
from baleen_core.message.limits import MAX_FIELD_BYTES, MAX_FIELDS, MAX_HEADER_BYTES

Fields = list[tuple[bytes, bytes]]

_LONGEST_LINE = 1000
_MAX_RUNS = 4  # in different charsets, each of which may have to be guessed
# No group may be possessive here or elsewhere: Debian 12's Python 3.11.2 matches those wrongly.
_MBOX_SEPARATOR = re.compile(rb"(?:\xef\xbb\xbf)?(?:>?From (?![ \t]*:).*\n?)?")
_ENCODED_WORD = re.compile(rb"=\?([^?\s*]*)[^?\s]*+\?([bBqQ])\?([^?]*+)\?=")
_PARAMETER = re.compile(rb'[;\s]([\w-]++)(\*\d+)?(\*?)\s*+=\s*+(?:"([^"]*+)"?|([^;\s]*+))')
_NOT_THE_ADDRESS = re.compile(rb'"(?:[^"\\]|\\.)*"?|\([^()]*+\)')
_QUOTED_OR_COMMENT = re.compile(rb'("(?:[^"\\]|\\.)*"?)|\((?:[^()\\]|\\.)*\)')
_SHOWN_ADDRESS = re.compile(r"(?<![\w.+=-])([\w.+=-]*+)\"?\s*+@\s*+([\w.-]++)")
_MAX_NESTED_COMMENTS = 5
_ADDRESS = re.compile(rb"(?<![^\s<>,;:()])[^\s<>,;:()@]++@[^\s<>,;()@]++")


def split(raw: bytes) -> tuple[Fields, bytes]:
    """A whole message's fields and body, with LF line ends and without an mbox `From ` line."""
    data, start = normalize(raw)
    fields, body, _ = read(data, start, len(data))
    return fields, data[body:]


def normalize(raw: bytes) -> tuple[bytes, int]:
    """The message with LF line ends, and where it starts after any mbox `From ` line."""
    if b"\r" in raw:
        raw = scanning.with_lf(raw) if b"\n" in raw else raw.replace(b"\r", b"\n")
    return raw, after_separator(raw, 0, len(raw))


def after_separator(data: bytes, start: int, end: int) -> int:
    """Where a message starts, after any mbox `From ` line."""
    separator = _MBOX_SEPARATOR.match(data, start, end)
    return separator.end() if separator else start


def read(data: bytes, start: int, end: int) -> tuple[Fields, int, bool]:
    """Lower-case names with unfolded values, where the body starts, and whether a limit cut them.

    Positions are passed about in place of slices, so that a large message is never copied.
    """
    limit = min(end, start + MAX_HEADER_BYTES)
    fields, stop, cut = scanning.header_fields(data, start, limit, MAX_FIELDS, MAX_FIELD_BYTES)
    near_limit = stop - start > MAX_HEADER_BYTES - _LONGEST_LINE
    if near_limit and (blank := data.find(b"\n\n", stop - 1, end)) >= 0:
        stop, cut = blank + 1, True
    return fields, stop + data.startswith(b"\n", stop, end), cut


def decode(value: bytes) -> str:
    """The text of a field, with its encoded words and raw 8-bit bytes decoded."""
    if b"=?" not in value:
        return to_text(value)
    pieces = _ENCODED_WORD.split(value)
    # Runs of one charset are joined first, because senders split characters between words.
    runs = [(b"", pieces[0])]
    for at in range(1, len(pieces), 4):
        charset, encoding, word, after = pieces[at : at + 4]
        data = from_base64(word) if encoding in b"bB" else binascii.a2b_qp(word, header=True)
        if charset == runs[-1][0] and not data.startswith(b"\x1b"):
            data = runs.pop()[1] + data
        runs.append((charset, data))
        if after.strip():
            runs.append((b"", after))
    runs[_MAX_RUNS:] = [(b"utf-8", b"".join(data for _, data in runs[_MAX_RUNS:]))]
    return "".join(to_text(data, charset) for charset, data in runs)


def parameters(value: bytes) -> dict[bytes, bytes]:
    """The parameters of a Content-Type or Content-Disposition, with RFC 2231's pieces joined."""
    if b"=" not in value:
        return {}
    found: dict[bytes, bytes] = {}
    pieces: dict[bytes, dict[int, bytes]] = {}
    for name, piece, extended, quoted, bare in _PARAMETER.findall(value):
        text, number = quoted or bare, int(piece[1:6] or 0)
        if extended:
            text = unquote_to_bytes(text if number else text.split(b"'", 2)[-1])
        if piece or extended:
            pieces.setdefault(name.lower(), {}).setdefault(number, text)
        else:
            found.setdefault(name.lower(), text)
    for name, texts in pieces.items():  # Clients prefer this form, where both are given.
        found[name] = b"".join(texts[number] for number in sorted(texts))
    return found


def addresses(value: bytes) -> list[str]:
    """The addresses in a field, in lower case. Those in display names and comments don't count."""
    return list(_addresses(value)) if b"@" in value else []


@lru_cache(maxsize=64)  # One message's fields are asked for several times.
def _addresses(value: bytes) -> tuple[str, ...]:
    found = _ADDRESS.findall(_NOT_THE_ADDRESS.sub(b" ", value))
    return tuple([address.decode(errors="replace").lower().rstrip(".") for address in found])


def shown_addresses(value: bytes) -> list[str]:
    """Whatever a program or a person might take for an address in a field, in lower case."""
    found = addresses(value)
    for text in (decode(value), decode(uncommented(value))):
        text = unicodedata.normalize("NFKC", text).lower().replace("\u3002", ".")
        visible = "".join(c for c in text if unicodedata.category(c) != "Cf")
        found += [f"{user}@{host.rstrip('.')}" for user, host in _SHOWN_ADDRESS.findall(visible)]
    return list(dict.fromkeys(found))


def uncommented(value: bytes) -> bytes:
    for _ in range(_MAX_NESTED_COMMENTS):
        if b"(" not in value:
            break
        value = _QUOTED_OR_COMMENT.sub(lambda found: found[1] or b"", value)
    return value

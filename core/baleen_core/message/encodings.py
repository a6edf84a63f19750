"""Transfer encodings, read as leniently as mail clients read them, and charsets."""

import binascii
import re
import string
from contextlib import suppress

import pybase64
import webencodings
from turbohtml.detect import detect

_ALPHABET = (string.ascii_letters + string.digits + "+/=").encode()
_NOT_BASE64 = bytes(set(range(256)) - set(_ALPHABET))
_WHITE_SPACE = b" \t\n\r\f"  # Told to skip just these, pybase64 is three times as quick.
_OTHER_LINE = re.compile(rb"^[ \t]*+[A-Za-z0-9+/=]*+[ \t]*+.", re.MULTILINE)
_PADDING = re.compile(rb"=+")
_PADDED_BREAK = re.compile(rb"=[ \t]++\r?\n")  # RFC 2045, 6.7: transport may add the padding
_UUENCODED = re.compile(rb"^[!-M][ -`]{2,60}$", re.MULTILINE)
_OVERRIDDEN = re.compile("\u202e([^\u202c\u202d\n]*+)\u202c?")
_LIKE_ASCII = {b"", b"us-ascii", b"utf-8", b"iso-8859-1"}  # Most mail needs no decoder.
_MAX_PADDED_RUNS = 20_000
# Spaces and punctuation make up more of prose than this; stray bytes in base64 make up less.
_PROSE_SHARE = 0.06


def to_text(data: bytes, charset: bytes = b"") -> str:
    """Decode as a browser would, by the WHATWG Encoding Standard."""
    if charset.lower() in _LIKE_ASCII and data.isascii() and b"\x1b" not in data:
        return data.decode()
    # The standard retires a few charsets by decoding them to nothing, which would hide the text.
    declared = webencodings.lookup(charset.decode("latin-1"))
    if declared and declared.name != "replacement":
        return str(webencodings.decode(data, declared, errors="replace")[0])
    return data.decode(detect(data).codec or "utf-8", errors="replace")


def from_transfer_encoding(body: bytes, encoding: bytes, *, is_file: bool = False) -> bytes:
    """Undo a Content-Transfer-Encoding, given in lower case.

    Prose in base64 is kept as a footer, unless it is a file, which a client decodes to its end.
    """
    if encoding.startswith(b"quoted"):
        return binascii.a2b_qp(_PADDED_BREAK.sub(b"", body))
    if encoding.startswith(b"base64"):
        with suppress(binascii.Error):  # Nearly all is well formed, and this is ten times as quick.
            return pybase64.b64decode(body, ignorechars=_WHITE_SPACE if is_file else b"\n")
        encoded, footer = (body, b"") if is_file else _split_footer(body)
        return from_base64(encoded) + footer
    if b"uue" in encoding:
        lines = _UUENCODED.findall(body)[:_MAX_PADDED_RUNS]
        return b"".join(binascii.a2b_uu(b"M" + line[1:])[: line[0] - 32] for line in lines) or body
    return body


def unreversed(text: str) -> str:
    """Turn round what a right-to-left override makes a reader see from its end."""
    if "\u202e" not in text:
        return text
    return _OVERRIDDEN.sub(lambda run: run[1][::-1], text, _MAX_PADDED_RUNS)


def from_base64(encoded: bytes) -> bytes:
    """Decode despite stray bytes, missing padding, or padding in the middle."""
    runs = _PADDING.split(encoded.translate(None, _NOT_BASE64), _MAX_PADDED_RUNS)
    runs[-1] = runs[-1].replace(b"=", b"")
    return b"".join(binascii.a2b_base64((r[:-1] if len(r) % 4 == 1 else r) + b"==") for r in runs)


def from_base64_ignoring_padding(encoded: bytes) -> bytes:
    """Decode as one run. Unlike `from_base64`, this is quick however much padding is put in."""
    digits = encoded.translate(None, _NOT_BASE64 + b"=")
    return pybase64.b64decode(digits[: len(digits) // 4 * 4])


def _split_footer(body: bytes) -> tuple[bytes, bytes]:
    """Separate the plain text that a mailing list appends without re-encoding the body."""
    if not body.translate(None, _ALPHABET + b"\n"):
        return body, b""
    other = _OTHER_LINE.search(body)
    rest = body[other.start() :] if other else b""
    if len(rest.translate(None, _ALPHABET + b"\n")) < _PROSE_SHARE * len(rest):
        return body, b""
    return body[: len(body) - len(rest)], b"\n" + rest

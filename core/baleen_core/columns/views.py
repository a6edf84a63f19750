"""The views of a message that evidence is weighed in. Each is an array of hashes."""

import re
from collections.abc import Callable

from baleen_core.columns.hashing import DIGITS_FOLDED, Hashes, distinct, grams, with_pairs, words
from baleen_core.columns.reading import Reading, ends

PASSAGE = "evidence:passage"

TEXT_BYTES = 4_000
FIELD_BYTES = 200
MARKUP_CHARACTERS = 3_000

# Of these fields only the place counts: one is a time, and the others are long and random.
_SHORT_FIELDS = {b"date": 0, b"references": 0, b"thread-index": 0}
_BETWEEN_TAGS = re.compile(r">[^<]++")


def _text(reading: Reading) -> Hashes:
    text = b" ".join(reading.folded.split())
    if len(text) > TEXT_BYTES:
        text = text[: TEXT_BYTES // 2] + text[-TEXT_BYTES // 2 :]
    return distinct(grams(text.translate(DIGITS_FOLDED)))


def _words(reading: Reading) -> Hashes:
    return distinct(with_pairs(reading.word_hashes))


def _header_text(reading: Reading) -> bytes:
    message = reading.message
    fields = [
        b"%s:%s" % (name, b" ".join(value.split())[: _SHORT_FIELDS.get(name, FIELD_BYTES)])
        for name, value in message.headers.items()
    ]
    fields.append(message.subject[:FIELD_BYTES].encode(errors="replace"))
    return b"\n".join([b"\n".join(fields).translate(DIGITS_FOLDED), *message.route.hops])


def _headers(reading: Reading) -> Hashes:
    return distinct(grams(_header_text(reading)))


def _header_words(reading: Reading) -> Hashes:
    return distinct(with_pairs(words(_header_text(reading).lower())))


def _markup(reading: Reading) -> Hashes:
    message = reading.message
    tags = _BETWEEN_TAGS.sub(">", ends(message.html, MARKUP_CHARACTERS))
    parts = [
        b"%s %s %s %s"
        % (p.media_type[:60], p.charset[:30], p.encoding[:20], p.file_name[-5:].encode())
        for p in message.parts[:10]
    ]
    parts.append(tags.encode(errors="replace"))
    return distinct(grams(b"\n".join(parts).translate(DIGITS_FOLDED)))


VIEWS: dict[str, Callable[[Reading], Hashes]] = {
    "evidence:text": _text,
    "evidence:words": _words,
    PASSAGE: lambda reading: reading.word_hashes,  # in order; the others are sets
    "evidence:headers": _headers,
    "evidence:header_words": _header_words,
    "evidence:markup": _markup,
}

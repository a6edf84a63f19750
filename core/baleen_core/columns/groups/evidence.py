"""The views of a message that evidence is weighed in. Each is an array of hashes."""

import re
from collections.abc import Callable

from baleen_core.columns.analysis import Analysis, ends
from baleen_core.columns.hashing import (
    DIGITS_FOLDED,
    Hashes,
    distinct,
    grams,
    single_spaced,
    with_pairs,
    words,
)

PASSAGE = "evidence:passage"

TEXT_BYTES = 4_000
MARKUP_CHARACTERS = 3_000

_BETWEEN_TAGS = re.compile(r">[^<]++")


def _text(analysis: Analysis) -> Hashes:
    text = single_spaced(analysis.folded)
    if len(text) > TEXT_BYTES:
        text = text[: TEXT_BYTES // 2] + text[-TEXT_BYTES // 2 :]
    return distinct(grams(text))


def _words(analysis: Analysis) -> Hashes:
    return distinct(analysis.word_hashes.copy())


def _headers(analysis: Analysis) -> Hashes:
    return distinct(grams(analysis.header_text))


def _header_words(analysis: Analysis) -> Hashes:
    return distinct(with_pairs(words(analysis.header_text.lower())))


def _markup(analysis: Analysis) -> Hashes:
    message = analysis.message
    tags = _BETWEEN_TAGS.sub(">", ends(message.html, MARKUP_CHARACTERS))
    parts = [
        b"%s %s %s %s"
        % (p.media_type[:60], p.charset[:30], p.encoding[:20], p.file_name[-5:].encode())
        for p in message.parts[:10]
    ]
    parts.append(tags.encode(errors="replace"))
    return distinct(grams(b"\n".join(parts).translate(DIGITS_FOLDED)))


VIEWS: dict[str, Callable[[Analysis], Hashes]] = {
    "evidence:text": _text,
    "evidence:words": _words,
    PASSAGE: lambda analysis: analysis.word_hashes,  # in order, where the others are sets
    "evidence:headers": _headers,
    "evidence:header_words": _header_words,
    "evidence:markup": _markup,
}

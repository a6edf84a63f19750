"""Scores of linear models over hashed views of a message: its text, its header and its markup."""

import re

from baleen_core.columns.analysis import Analysis, ends
from baleen_core.columns.group import Group, View
from baleen_core.columns.hashing import DIGITS_FOLDED, grams, single_spaced, words
from baleen_core.columns.weights import Evidence

PASSAGE = "evidence:passage"

TEXT_BYTES = 4_000
MARKUP_CHARACTERS = 3_000

_BETWEEN_TAGS = re.compile(r">[^<]++")


def _text(analysis: Analysis) -> list[bytes]:
    return list(map(_grams_of_ends, analysis.folded))


def _grams_of_ends(folded: bytes) -> bytes:
    text = single_spaced(folded)
    if len(text) > TEXT_BYTES:
        text = text[: TEXT_BYTES // 2] + text[-TEXT_BYTES // 2 :]
    return grams(text)


def _words(analysis: Analysis) -> list[bytes]:
    return analysis.word_hashes


def _headers(analysis: Analysis) -> list[bytes]:
    return [grams(analysis.header_text)]


def _header_words(analysis: Analysis) -> list[bytes]:
    return [words(analysis.header_text.lower())]


def _markup(analysis: Analysis) -> list[bytes]:
    message = analysis.message
    tags = _BETWEEN_TAGS.sub(">", ends(message.html, MARKUP_CHARACTERS))
    parts = [
        b"%s %s %s %s"
        % (p.media_type[:60], p.charset[:30], p.encoding[:20], p.file_name[-5:].encode())
        for p in message.parts[:10]
    ]
    parts.append(tags.encode(errors="replace"))
    return [grams(b"\n".join(parts).translate(DIGITS_FOLDED))]


GROUP = Group(
    name="evidence",
    place=80,
    price=0.0,
    undiluted=(PASSAGE, "evidence:headers", "evidence:header_words", "evidence:markup"),
    views={
        "evidence:text": View(_text, "margin"),
        "evidence:words": View(_words, "balance"),
        PASSAGE: View(_words, "balance", Evidence.score_passage),
        "evidence:headers": View(_headers, "margin"),
        "evidence:header_words": View(_header_words, "balance"),
        "evidence:markup": View(_markup, "margin"),
    },
)

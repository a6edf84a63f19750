"""Scores of linear models over hashed views of a message: its text, its header and its markup."""

import re
from array import array
from zlib import crc32

from baleen_core.columns.analysis import Analysis, ends
from baleen_core.columns.group import Group, View
from baleen_core.columns.hashing import DIGITS_FOLDED, grams, single_spaced, words
from baleen_core.columns.weights import Evidence
from baleen_core.sender.domains import network_of

PASSAGE = "evidence:passage"
TEXT = ("evidence:text", "evidence:words", "evidence:general_words", PASSAGE)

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


def _fields(analysis: Analysis) -> list[bytes]:
    return [grams(analysis.backed_header_text)]


def _field_words(analysis: Analysis) -> list[bytes]:
    return [words(analysis.backed_header_text.lower())]


def _names(analysis: Analysis) -> list[bytes]:
    """A From that nothing backs up is known only together with where it came from."""
    identity, client = analysis.identity, analysis.identity.border.client
    origin = "" if identity.author in identity.backed else identity.client or network_of(client)
    found = [
        f"from {identity.address} {origin}",
        f"domain {identity.domain} {origin}",
        f"author {identity.author} {origin}",
        f"ending {identity.author.partition('.')[2]}",
        f"return {identity.return_path}",
        f"client {identity.client}",
        f"network {network_of(client)}",
        f"list {identity.list_owner}",
        *(f"signer {owner}" for owner in identity.signers),
        *(f"link {owner}" for owner in sorted(analysis.link_owners)),
    ]
    return [array("I", [crc32(name.encode(errors="replace")) for name in found]).tobytes()]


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
    undiluted=(
        PASSAGE,
        "evidence:fields",
        "evidence:field_words",
        "evidence:names",
        "evidence:markup",
    ),
    # Stored models have these, and new ones get `fields` and `field_words` in their place.
    unsearched=("evidence:headers", "evidence:header_words"),
    views={
        "evidence:text": View(_text, "margin"),
        "evidence:words": View(_words, "balance", taught_by="site", ordered=True),
        # A word that only this site's spam has would lose its force if both shared one count.
        "evidence:general_words": View(_words, "balance", taught_by="general", ordered=True),
        PASSAGE: View(_words, "balance", Evidence.score_passage, taught_by="site", ordered=True),
        "evidence:headers": View(_headers, "margin"),
        "evidence:header_words": View(_header_words, "balance"),
        "evidence:fields": View(_fields, "margin"),
        "evidence:field_words": View(_field_words, "balance"),
        "evidence:names": View(_names, "balance"),
        "evidence:markup": View(_markup, "margin"),
    },
)

"""Numbers by which the database can pass over nearly every verdict that a search doesn't want.

Summaries are encrypted, and decrypting a million takes seconds. So each verdict has small Bloom
filters, made with the ledger's key: of its senders, its recipients, and each three bytes of its
subject. It also has two keyed bytes of each fingerprint. The database tests these in one narrow
index. A match may be by chance, so the search then checks the summary itself.
"""

import string
import struct
from collections.abc import Iterable, Sequence
from functools import lru_cache, reduce
from hashlib import blake2s
from itertools import repeat
from operator import getitem, or_

import sqlalchemy as sql

from baleen_core.store.ledger import schema, search_keys
from baleen_core.store.ledger.summary import Summary

Condition = sql.ColumnElement[bool]

WIDTH = 63  # The bits of a BIGINT, less its sign.
BITS_FOR_A_NAME = 5
SHORTEST_PART = 4  # Fewer letters are sought as a whole word, so "UPS" doesn't find "groups".
_COLUMN = (1 << WIDTH) - 1
_COPY_COLUMNS = struct.Struct(f"<{len(schema.COPY_BITS)}q")
# Each of a name's bits lies in its own part of the column, so that no two coincide.
_PART = WIDTH // BITS_FOR_A_NAME
_NAME_BIT = [[1 << part * _PART + n % _PART for n in range(256)] for part in range(BITS_FOR_A_NAME)]
_NO_SUBJECT = [0] * len(schema.SUBJECT_BITS)
_PUNCTUATION = bytes.maketrans(string.punctuation.encode(), b" " * len(string.punctuation))


def of_summary(key: bytes, summary: Summary | None) -> Sequence[int | None]:
    """The values of `schema.SEARCH_BITS` for a verdict."""
    if summary is None:
        return [None] * len(schema.SEARCH_BITS)
    return (
        _union(map(_address_bits, repeat(key), summary.senders)),
        _union(map(_address_bits, repeat(key), summary.recipients)),
        *(_text_bits(key, searched_text(summary.subject)) if summary.subject else _NO_SUBJECT),
        *_copy_bits(key, summary.fingerprints),
    )


def searched_text(subject: str) -> bytes:
    """A subject's words without case or punctuation, each between two spaces."""
    words = " ".join(subject.casefold().split()).encode(errors="replace").translate(_PUNCTUATION)
    return b" ".join([b"", *words.split(), b""])


def sought_text(text: str) -> bytes:
    """What `searched_text` must contain, for a subject to have this text."""
    words = searched_text(text)
    return words if len(words.strip()) < SHORTEST_PART and words.isascii() else words.strip()


def may_name(key: bytes, column: sql.Column[int], names: Iterable[str]) -> Condition:
    """The condition that a column of senders or of recipients has any of these names."""
    return sql.or_(*(_has(column, _name_bits(key, name)) for name in names))


def may_contain(key: bytes, sought: bytes) -> Condition:
    pairs = zip(schema.SUBJECT_BITS, _text_bits(key, sought), strict=True)
    return sql.and_(sql.true(), *(_has(column, bits) for column, bits in pairs if bits))


def may_be_copy(key: bytes, fingerprints: Sequence[int]) -> Condition:
    values, same = _copy_bits(key, fingerprints), []
    for place in (place for place, fingerprint in enumerate(fingerprints) if fingerprint):
        masks = _COPY_COLUMNS.unpack((0xFFFF << 16 * place).to_bytes(_COPY_COLUMNS.size, "little"))
        columns = zip(schema.COPY_BITS, masks, values, strict=True)
        same += [column.bitwise_and(mask) == bits & mask for column, mask, bits in columns if mask]
    return sql.or_(sql.false(), *same)


def _has(column: sql.Column[int], bits: int) -> Condition:
    return column.bitwise_and(bits) == bits


def _union(bits: Iterable[int]) -> int:
    return reduce(or_, bits, 0)


@lru_cache(maxsize=4096)
def _address_bits(key: bytes, address: str) -> int:
    return _union([_name_bits(key, name) for name in search_keys.names_of(address)])


@lru_cache(maxsize=4096)
def _name_bits(key: bytes, name: str) -> int:
    data = name.encode(errors="replace")
    places = blake2s(data, key=key, digest_size=BITS_FOR_A_NAME, person=b"address").digest()
    return _union(map(getitem, _NAME_BIT, places))


def _text_bits(key: bytes, text: bytes) -> list[int]:
    bits = _union(map(_trigram_bits, repeat(key), text, text[1:], text[2:]))
    return [bits >> WIDTH * column & _COLUMN for column in range(len(schema.SUBJECT_BITS))]


@lru_cache(maxsize=8192)
def _trigram_bits(key: bytes, *trigram: int) -> int:
    keyed = blake2s(bytes(trigram), key=key, digest_size=4, person=b"subject").digest()
    width = WIDTH * len(schema.SUBJECT_BITS)
    return 1 << int.from_bytes(keyed[:2]) % width | 1 << int.from_bytes(keyed[2:]) % width


def _copy_bits(key: bytes, fingerprints: Sequence[int]) -> tuple[int, ...]:
    keyed = b""
    fresh = blake2s(key=key, digest_size=2, person=b"copies").copy
    for fingerprint in fingerprints:
        state = fresh()
        state.update(fingerprint.to_bytes(4))
        keyed += state.digest()
    return _COPY_COLUMNS.unpack(keyed.ljust(_COPY_COLUMNS.size, b"\0"))

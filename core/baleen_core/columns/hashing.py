"""Byte n-grams and words as 32-bit hashes, computed by numpy without a loop in Python.

The top bits of a hash are its slot in a table, so one hash serves tables of any size.
"""

import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint32]

# Odd constants for multiplicative hashing.
_MIX_32 = np.uint32(0x9E3779B1)
_MIX_64 = np.uint64(0x9E3779B97F4A7C15)
_MIX_PAIR = np.uint32(0x85EBCA6B)
_KEEP_FIRST = np.array([(1 << 8 * n) - 1 for n in range(9)], dtype=np.uint64)
_HIGH_HALF = np.uint64(32)

# How Thai, kana and Chinese characters start in UTF-8. These scripts have no spaces, so each
# character is taken as a word, and the pairs of words do the rest.
_UNSPACED = [b"\xe0\xb8", b"\xe0\xb9", *(bytes([lead]) for lead in range(0xE3, 0xEA))]

# Every digit reads as 0, so that no slot stands for a date, and amounts of one shape are alike.
DIGITS_FOLDED = bytes.maketrans(b"123456789\t\n\r\f\v", b"000000000     ")
WORDS_ONLY = bytes(
    DIGITS_FOLDED[b] if b >= 128 or chr(b).isalnum() or chr(b) in "$!%" else 32 for b in range(256)
)


def single_spaced(text: bytes) -> bytes:
    """With digits folded, and one space for each run of white space."""
    codes = np.frombuffer(text.strip().translate(DIGITS_FOLDED), dtype=np.uint8)
    keep = codes != 32
    keep[1:] |= keep[:-1].copy()
    return codes.compress(keep).tobytes()


def grams(text: bytes) -> Hashes:
    """The hash of every run of four bytes."""
    if len(text) < 4:
        return np.empty(0, dtype=np.uint32)
    runs: Hashes = np.ndarray((len(text) - 3,), "<u4", text, 0, (1,))
    return runs * _MIX_32


def words(text: bytes) -> Hashes:
    """Each word's hash, in order. A word is known by its first eight bytes and its length."""
    if not text.isascii():
        for lead in _UNSPACED:
            text = text.replace(lead, b" " + lead)
    padded = b" " + text.translate(WORDS_ONLY) + b"        "
    inside = np.frombuffer(padded, dtype=np.uint8) > 32
    edges = (inside[1:] != inside[:-1]).nonzero()[0]
    starts = edges[::2]
    lengths = edges[1::2] - starts
    eights: NDArray[np.uint64] = np.ndarray((len(padded) - 8,), "<u8", padded, 1, (1,))
    found = eights[starts] & _KEEP_FIRST.take(lengths, mode="clip")
    found += lengths.view(np.uint64)
    found *= _MIX_64
    found ^= found >> _HIGH_HALF
    hashes: Hashes = found.astype(np.uint32) * _MIX_32
    return hashes


def with_pairs(hashes: Hashes) -> Hashes:
    """The words, and then each two neighbours."""
    return np.concatenate((hashes, (hashes[:-1] * _MIX_PAIR ^ hashes[1:]) * _MIX_32))


def distinct(hashes: Hashes) -> Hashes:
    """Each hash once, in rising order. `hashes` is sorted in place."""
    hashes.sort()
    first = np.empty(len(hashes), dtype=bool)
    first[:1] = True
    np.not_equal(hashes[1:], hashes[:-1], out=first[1:])
    return hashes.compress(first)

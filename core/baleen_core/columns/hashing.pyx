# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Hashing a view of a message, and summing its weights.

Hashes are 32 bits each, packed in `bytes`. The top bits of one are its slot in a table, so one hash
serves tables of any size. Stored models depend on every constant here. Nothing is written but a
call's own memory, so any number of threads may call at once.
"""

import os

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.stdint cimport int16_t, int64_t, uint8_t, uint32_t, uint64_t

cdef extern from *:
    void __builtin_prefetch(const void *address, int for_writing, int locality)

# Odd constants for multiplicative hashing.
cdef uint32_t MIX_32 = 0x9E3779B1U
cdef uint64_t MIX_64 = 0x9E3779B97F4A7C15ULL
cdef uint32_t MIX_PAIR = 0x85EBCA6BU
# Finding repeats uses a secret of this process, so that no sender can make its hashes collide.
cdef uint64_t SCATTER = int.from_bytes(os.urandom(8), "little") | 1
cdef Py_ssize_t SKETCHED_PAIRS = 1000
cdef int64_t HAM_FACTOR = 3  # ordinary words soon end a passage

# Every digit reads as 0, so that no slot stands for a date, and amounts of one shape are alike.
DIGITS_FOLDED = bytes.maketrans(b"123456789\t\n\r\f\v", b"000000000     ")
cdef bytes FOLDED = DIGITS_FOLDED
cdef bytes IN_WORD = bytes(
    [FOLDED[b] if b >= 128 or chr(b).isalnum() or chr(b) in "$!%" else 0 for b in range(256)]
)


cdef inline bytes _room(Py_ssize_t size):
    return PyBytes_FromStringAndSize(NULL, size)


cdef inline uint8_t *_bytes(bytes data):
    return <uint8_t *>PyBytes_AS_STRING(data)


cdef inline uint32_t *_hashes(bytes data):
    return <uint32_t *>PyBytes_AS_STRING(data)


def single_spaced(bytes text not None):
    """The text with its digits folded, and one space for each run of white space."""
    cdef bytes spaced = _room(len(text))
    cdef uint8_t *source = _bytes(text)
    cdef uint8_t *target = _bytes(spaced)
    cdef uint8_t *folded = _bytes(FOLDED)
    cdef uint8_t byte, last = 32
    cdef Py_ssize_t at, size = 0
    for at in range(len(text)):
        byte = target[size] = folded[source[at]]
        size += (byte != 32) | (last != 32)
        last = byte
    return spaced[: max(size - (last == 32), 0)]


def grams(bytes text not None):
    """The hash of every run of four bytes, in order."""
    cdef Py_ssize_t at, count = max(len(text) - 3, 0)
    cdef bytes found = _room(4 * count)
    cdef uint8_t *run = _bytes(text)
    cdef uint32_t *hashes = _hashes(found)
    for at in range(count):
        hashes[at] = MIX_32 * (
            run[at] | run[at + 1] << 8 | run[at + 2] << 16 | <uint32_t>run[at + 3] << 24
        )
    return found


cdef inline bint _stands_alone(const uint8_t *character) noexcept:
    """Thai, kana and Chinese have no spaces, so each character is a word, and pairs do the rest."""
    return 0xE3 <= character[0] <= 0xE9 or (character[0] == 0xE0 and character[1] | 1 == 0xB9)


def words(bytes text not None):
    """The hash of each word in order, and then of each two neighbours.

    A word is known by its first eight bytes and its length.
    """
    cdef Py_ssize_t start, at = 0, count = 0, size = len(text)
    cdef bytes found = _room(8 * size)
    cdef uint8_t *source = _bytes(text)  # Python ends it with a NUL, which is in no word.
    cdef uint8_t *in_word = _bytes(IN_WORD)
    cdef uint32_t *hashes = _hashes(found)
    cdef uint64_t word
    while at < size:
        start, word = at, in_word[source[at]]
        at += 1
        if not word:
            continue
        while in_word[source[at]] and not _stands_alone(source + at):
            if at - start < 8:
                word |= <uint64_t>in_word[source[at]] << 8 * (at - start)
            at += 1
        word = (word + <uint64_t>(at - start)) * MIX_64
        hashes[count] = <uint32_t>(word ^ word >> 32) * MIX_32
        count += 1
    for at in range(count - 1):
        hashes[count + at] = (hashes[at] * MIX_PAIR ^ hashes[at + 1]) * MIX_32
    return found[: 4 * max(2 * count - 1, 0)]


cdef Py_ssize_t _distinct(
    const uint32_t *source, Py_ssize_t count, uint32_t *target, const uint32_t *rows, int shift
) except -1:
    """Copy each hash once, and give their number. Their `rows` are fetched in the meantime."""
    cdef int bits = 4
    while (<Py_ssize_t>1 << bits) < 3 * count:
        bits += 1
    cdef uint32_t *seen = <uint32_t *>PyMem_Calloc(<size_t>1 << bits, 4)
    if seen == NULL:
        raise MemoryError
    cdef uint64_t place, last = (<uint64_t>1 << bits) - 1
    cdef Py_ssize_t at, kept = 0
    cdef uint32_t one
    cdef bint has_zero = False  # An empty place holds 0 too.
    for at in range(count):
        one = target[kept] = source[at]
        if rows:
            __builtin_prefetch(rows + (<uint64_t>one >> shift), 0, 2)
        if not one:
            kept += not has_zero
            has_zero = True
            continue
        place = (one ^ one >> 15) * SCATTER >> 64 - bits
        while (seen[place] != 0) & (seen[place] != one):
            place = place + 1 & last
        kept += not seen[place]
        seen[place] = one
    PyMem_Free(seen)
    return kept


def distinct(bytes hashes not None):
    """Each hash once, where it first stands."""
    cdef bytes once = _room(len(hashes))
    return once[: 4 * _distinct(_hashes(hashes), len(hashes) // 4, _hashes(once), NULL, 0)]


def sketch(bytes hashes not None, Py_ssize_t size):
    """A MinHash of what `words` gave: its least pair in each of `size` orders.

    Two texts agree in each place about as often as they share a pair.
    """
    cdef Py_ssize_t at, order, count = len(hashes) // 4
    cdef bytes found = _room(4 * size)
    cdef uint32_t *pairs = _hashes(hashes) + (count + 1) // 2
    cdef uint32_t least, mix = MIX_PAIR
    for order in range(size):
        least, mix = 0xFFFFFFFFU, mix * MIX_32
        for at in range(min(count // 2, SKETCHED_PAIRS)):
            least = min(least, (pairs[at] ^ pairs[at] >> 16) * mix)
        _hashes(found)[order] = least
    return found


cdef class Table:
    """A weight and a mass for each slot, side by side so that one cache miss fetches both."""

    cdef const int16_t[:, ::1] rows
    cdef int shift

    def __cinit__(self, const int16_t[:, ::1] rows not None):
        slots = int(rows.shape[0])
        if rows.shape[1] != 2 or slots.bit_count() != 1 or slots > 1 << 32:
            raise ValueError("an evidence table has the wrong shape")
        self.rows, self.shift = rows, 33 - slots.bit_length()

    def sums(self, bytes hashes not None):
        """The sum of the weights and the sum of the masses. A repeated hash counts once."""
        cdef bytes once = _room(len(hashes))
        cdef uint32_t *each = _hashes(once)
        cdef const int16_t *rows = &self.rows[0, 0]
        cdef int64_t weight = 0, mass = 0
        cdef uint64_t slot
        cdef Py_ssize_t at, count = len(hashes) // 4
        for at in range(_distinct(_hashes(hashes), count, each, <uint32_t *>rows, self.shift)):
            slot = <uint64_t>each[at] >> self.shift
            weight += rows[2 * slot]
            mass += rows[2 * slot + 1]
        return weight, mass

    def passage(self, bytes hashes not None):
        """Cut what `words` gave down to the words and pairs of the run that weighs most."""
        cdef Py_ssize_t count = (len(hashes) // 4 + 1) // 2
        cdef Py_ssize_t at, lowest_at = 0, start = 0, end = 0
        cdef uint32_t *each = _hashes(hashes)
        cdef const int16_t *rows = &self.rows[0, 0]
        cdef int64_t gain, total = 0, lowest = 0, best = 0
        for at in range(count):
            gain = rows[2 * (<uint64_t>each[at] >> self.shift)]
            if at:
                gain += rows[2 * (<uint64_t>each[count + at - 1] >> self.shift)]
            total += min(gain, HAM_FACTOR * gain)
            if total < lowest:
                lowest, lowest_at = total, at + 1
            elif total - lowest > best:
                best, start, end = total - lowest, lowest_at, at + 1
        if not end:
            return b""
        return hashes[4 * start : 4 * end] + hashes[4 * (count + start) : 4 * (count + end - 1)]

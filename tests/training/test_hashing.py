"""The compiled module against its definition, written out slowly."""

import re
import struct
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from baleen_core.columns import hashing

MIX = 0x9E3779B1
ROWS = np.random.default_rng(0).integers(-32768, 32768, (256, 2), dtype=np.int16)
TABLE = hashing.Table(ROWS)
PIECES = [b" ", b"\n\t", b"a", b"Spam", b"longerthaneight", b"19", b"$!%", b"\0", b"\xe0", b"\xb8"]
texts = st.lists(
    st.sampled_from(PIECES) | st.binary(max_size=4) | st.text("优惠กあé").map(str.encode)
).map(b"".join)
hash_lists = st.lists(st.integers(0, 2**32 - 1) | st.sampled_from([0, 1, 2**32 - 1]), max_size=200)


def unpacked(hashes):
    return [one for (one,) in struct.iter_unpack("=I", hashes)]


def packed(hashes):
    return struct.pack(f"={len(hashes)}I", *hashes)


def word_hash(word):
    mixed = (int.from_bytes(word[:8], "little") + len(word)) * 0x9E3779B97F4A7C15 % 2**64
    return (mixed ^ mixed >> 32) * MIX % 2**32


@given(texts)
def test_single_spaced(text):
    assert hashing.single_spaced(text) == re.sub(rb"\d", b"0", b" ".join(text.split()))


@given(texts)
def test_grams(text):
    runs = [int.from_bytes(text[at : at + 4], "little") for at in range(len(text) - 3)]
    assert unpacked(hashing.grams(text)) == [run * MIX % 2**32 for run in runs]


@given(texts)
def test_words(text):
    spaced = re.sub(rb"(?=[\xe3-\xe9]|\xe0[\xb8\xb9])", b" ", re.sub(rb"\d", b"0", text))
    words = [word_hash(word) for word in re.findall(rb"[A-Za-z0$!%\x80-\xff]+", spaced)]
    pairs = [(first * 0x85EBCA6B ^ second) * MIX % 2**32 for first, second in pairwise(words)]
    assert unpacked(hashing.words(text)) == words + pairs


@given(hash_lists, st.binary(max_size=3))
def test_each_hash_counts_once(hashes, stray_bytes):
    once = list(dict.fromkeys(hashes))
    assert unpacked(hashing.distinct(packed(hashes * 2) + stray_bytes)) == once
    sums = ROWS[[one >> 24 for one in once]].sum(axis=0).tolist()
    assert list(TABLE.sums(packed(hashes * 2))) == sums


@given(texts)
def test_the_passage_is_the_run_that_weighs_most(text):
    hashes = unpacked(hashing.words(text))
    count = (len(hashes) + 1) // 2
    weights = [int(ROWS[one >> 24, 0]) for one in hashes]
    gains = [weights[at] + (weights[count + at - 1] if at else 0) for at in range(count)]
    gains = [min(gain, 3 * gain) for gain in gains]
    runs = [(start, end) for end in range(count + 1) for start in range(end + 1)]
    start, end = max(runs, key=lambda run: sum(gains[run[0] : run[1]]))
    expected = hashes[start:end] + hashes[count + start : count + end - 1] if end else []
    assert unpacked(TABLE.passage(packed(hashes))) == expected


@given(st.binary(max_size=40))
def test_any_bytes_are_safe_to_weigh(junk):
    assert set(unpacked(TABLE.passage(junk))) <= set(unpacked(junk[: len(junk) // 4 * 4]))
    assert hashing.Table(ROWS[:1]).sums(junk)[0] % int(ROWS[0, 0]) == 0


@pytest.mark.parametrize("rows", [ROWS[:3], ROWS[:0], ROWS[::2], ROWS.T, ROWS.astype(np.int32)])
def test_a_table_of_another_shape_is_refused(rows):
    with pytest.raises(ValueError):
        hashing.Table(rows)


def test_threads_do_not_disturb_each_other():
    def weigh(text):
        return TABLE.sums(hashing.grams(text)), TABLE.passage(hashing.words(text))

    chance = np.random.default_rng(0)
    mail = [chance.bytes(chance.integers(20_000)) for _ in range(400)]
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(weigh, mail)) == list(map(weigh, mail))

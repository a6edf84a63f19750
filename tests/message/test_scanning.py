"""The compiled loops against their definitions."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from baleen_core.message import mime, scanning


def made_of(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=25).map(pieces[0][:0].join)


@given(made_of(b"\r", b"\n", b"\r\n", b"a", b"\0"))
def test_with_lf(text):
    assert scanning.with_lf(text) == text.replace(b"\r\n", b"\n")


@given(made_of(b" ", b"\t", b"\r", b"\r\n", b"a"))
def test_relaxed_spaces(text):
    expected = re.sub(rb"[ \t]+", b" ", text).replace(b" \r\n", b"\r\n")
    assert scanning.relaxed_spaces(text) == expected


@given(made_of(b" ", b">", b"a", b"\0", b"\xff"), st.integers(0, 30))
def test_without(text, most):
    assert scanning.without(text, b" \xff", most) == text.translate(None, b" \xff")[:most]


@given(made_of(b"a" * 998, b"a" * 997, b"\n ", b"\n", b"b"))
def test_rejoined(text):
    assert scanning.rejoined(text) == re.sub(rb"\n (?<=\n[^\n]{998}\n )", b"", b"\n" + text)[1:]


@given(
    made_of(b"To:", b"\nCc :", b"\nX", b":", b"\n", b"\n ", b"\n\t", b" ", b"\r", b"a", b"\xe9"),
    st.integers(0, 3),
    st.integers(0, 60),
)
def test_header_fields(text, start, size):
    data = b"<" * start + b"From: " + text
    end = min(start + size, len(data))
    block = re.match(rb"(?:[!-9;-~]+[ \t]*:.*(?:\n[ \t].*)*\n?)*", data[start:end])[0]
    lines = [line.partition(b":") for line in re.sub(rb"\n[ \t]", b" ", block).split(b"\n") if line]
    fields = [(name.rstrip().lower(), value.strip()[:5]) for name, _, value in lines]
    expected = fields[:2], start + len(block), len(fields) > 2
    assert scanning.header_fields(data, start, end, 2, 5) == expected


@pytest.mark.parametrize(("start", "end"), [(-1, 4), (0, 6)])
def test_no_header_is_read_outside_the_message(start, end):
    with pytest.raises(IndexError):
        scanning.header_fields(b"To: a", start, end, 2, 5)


@given(made_of("a", "\0", "é", "优", "\U0001d400"))
def test_translated(text):
    table = {0xE9: b"", 0x4F18: b"x" * 40, 0x1D400: b"A"}
    expected = text.translate({code: plain.decode() for code, plain in table.items()})
    assert scanning.translated(text, table) == expected.encode()


@given(made_of("<", "</", "<B", "</a", "a", "b", "ig", ">", "/", " ", "\n", "1", "优"))
def test_tags_are_counted_and_renamed(html):
    assert scanning.tag_count(html) == html.count("<")
    expected = re.sub(r"(?i)(</?(?:a|b|big))(?=[\s/>])", r"\1-", html)
    assert scanning.with_tags_renamed(html, frozenset({"a", "b", "big"}), "-") == expected


@given(st.integers(1980, 2020), made_of(b"\n--b", b"\n-", b"-", b"b", b"A" * 9), st.integers(0, 9))
def test_a_delimiter_is_found_wherever_it_stands(before, rest, cut):
    data = b"A" * before + rest
    end = len(data) - cut
    assert mime._find_delimiter(data, b"\n--b", 0, end) == data.find(b"\n--b", 0, end)

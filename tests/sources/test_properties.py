"""Seeded properties: the readers round-trip what is well formed, and survive what is not."""

import bz2
import gzip
import lzma
import re

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from baleen_core.errors import BaleenError
from baleen_core.store.folder_roles import Role, levels_of, role_of
from baleen_trainer.sources import mbox as mboxes
from baleen_trainer.sources import streams
from baleen_trainer.sources.arrival import arrival_time
from baleen_trainer.sources.mail import read_stream
from baleen_trainer.sources.tables import read_table
from tests.sources.stores import ENVELOPE, letter, mbox, put, tar, zipped

LINES = [ENVELOPE, b"From me\n", b">From me\n", b"\n", b"To: you\n", b"\xff\x00\n", b"text\n"]
BODIES = st.lists(st.sampled_from(LINES), max_size=8).map(b"".join)
MESSAGES = st.lists(BODIES.map(letter("x").__add__), min_size=2, max_size=5)

BOX = mbox(letter("one"), letter("two"))
CONTAINERS = [
    BOX,
    gzip.compress(BOX, mtime=0),
    bz2.compress(BOX),
    lzma.compress(BOX),
    streams.zstd.compress(BOX),
    streams.DOVECOT_LZ4 + b"\x00\x00\x01\x00\x00\x00\x00\x06\x50To: x",
    tar({"a/box": BOX, "é" * 80: letter("three")})[:3584],
    zipped({"a/box": BOX, "inner": zipped({"é": letter("three")})}),
]
TABLES = [
    b"id,free,size,label\n1,0.5,1200,spam\n2,0,30,ham\n3,1,45,ham\n",
    b"0,5;1.200;1\n0;30;0\n",
    b"@relation r\n@attribute a real\n@attribute 'c d' {ham,spam}\n@data\n1,ham\n{0 2,1 spam}\n",
]


@st.composite
def damaged(draw, samples, pieces=None):
    data = bytearray(draw(st.sampled_from(samples)))
    pieces = st.binary(max_size=4) if pieces is None else pieces
    for _ in range(draw(st.integers(1, 4))):
        start, piece = draw(st.integers(0, len(data))), draw(pieces)
        data[start : start + draw(st.sampled_from([0, len(piece), len(piece), 40]))] = piece
    return bytes(data)


def escaped(raw):
    return re.sub(rb"(?m)^(>*From )", rb">\1", raw)


@given(MESSAGES, st.sampled_from([bytes, gzip.compress, lambda box: tar({"box": box})]))
def test_messages_come_out_of_an_mbox_as_they_went_in(raws, pack):
    skipped = {}
    mails = read_stream(pack(mbox(*map(escaped, raws))), "-", skipped.__setitem__)
    assert ([mail.raw for mail in mails], skipped) == (raws, {})


@given(MESSAGES, st.integers(1, 90))
def test_splitting_does_not_depend_on_where_blocks_end(raws, size):
    data = mbox(*raws).removeprefix(ENVELOPE)
    blocks = [data[start : start + size] for start in range(0, len(data), size)]
    assert list(mboxes.split(ENVELOPE, blocks)) == list(mboxes.split(ENVELOPE, [data]))


@settings(max_examples=600)
@given(damaged(CONTAINERS))
def test_a_damaged_container_gives_mail_or_reasons(data):
    skipped = {}
    for mail in read_stream(data, "in", skipped.__setitem__):
        assert mail.source.startswith("in")
        assert isinstance(mail.raw, bytes)
    assert all(name.startswith("in") and reason for name, reason in skipped.items())


@given(damaged([b"Date: Tue, 5 Mar 2024 10:00:00 +0100\n"], st.from_regex(rb"[-+:, 0-9]{0,24}")))
def test_an_arrival_is_plausible_or_unknown(raw):
    arrival = arrival_time(raw, envelope=b"From x" + raw[5:])
    assert arrival is None or 3e8 < arrival < 1e10


@given(st.text("&-,+.AZaz09é\udc80", max_size=12))
def test_a_folder_in_the_trash_is_never_learned(name):
    assert role_of(levels_of([f".Trash.{name}"])) is Role.TRASH


@settings(max_examples=400)
@given(damaged(TABLES, st.text(",;\t \n\r\"'{}%@.-e019?²", max_size=4).map(str.encode)))
def test_a_damaged_table_gives_finite_numbers_or_a_reason(tmp_path_factory, data):
    path = put(tmp_path_factory.getbasetemp() / "damaged-table", data)
    try:
        table = read_table(path)
    except BaleenError as error:
        assert str(error).startswith(f"cannot read the table {path}: ")
    else:
        assert table.rows.shape == (len(table.labels), len(set(table.names)))
        assert np.isfinite(table.rows).all()

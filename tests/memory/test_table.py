"""The file in which a host keeps its memory."""

import tempfile
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from baleen_core.memory.entries import NOTHING, Entry
from baleen_core.memory.table import KEY_NAME, NAME, Table, today
from baleen_core.memory.traits import digest
from baleen_core.settings.storage import MemorySettings


def new(folder, **settings):
    return Table.create(Path(folder), "ledger", b"k" * 32, MemorySettings(**settings))


def seen(number, kind=b"seen"):
    return digest(f"{number}.example"), digest(f"ann@{number}.example"), kind


@given(st.lists(st.tuples(st.integers(0, 99), st.integers(0, 3)), min_size=40, max_size=200))
def test_it_behaves_as_a_dictionary(changes):
    expected = {}
    with (
        tempfile.TemporaryDirectory() as name,
        mock.patch("baleen_core.memory.table.FIRST_BUCKETS", 1),
    ):
        table = new(name)
        for number, good in changes:
            table[seen(number)] = expected[number] = Entry(good, 1, today()) if good else NOTHING
        reader = Table(Path(name))
        assert [reader[seen(n)] for n in range(100)] == [
            expected.get(n, NOTHING) for n in range(100)
        ]


def test_a_flood_of_senders_stays_in_bounds_and_spares_what_users_said(tmp_path):
    table = new(tmp_path, megabytes=1)
    rescues = [seen(number, b"for bob") for number in range(500)]
    for key in rescues:
        table[key] = Entry(1, 0, today() - 200)
    for number in range(120_000):
        table[seen(number)] = Entry(0, 1, today())
    assert (tmp_path / NAME).stat().st_size <= 1_000_000
    assert all(table[key].good for key in rescues)
    assert sum(table[seen(number)].bad for number in range(119_000, 120_000)) > 700


def test_an_old_entry_is_unknown(tmp_path):
    table = new(tmp_path, days=30)
    table[seen(1)], table[seen(2)] = Entry(5, 0, today() - 30), Entry(5, 0, today() - 31)
    assert (table[seen(1)].good, table[seen(2)]) == (5, NOTHING)


def test_the_file_is_private_and_useless_without_its_key(tmp_path):
    table = new(tmp_path)
    table[seen(1)] = Entry(1, 0, today())
    table.rewrite(MemorySettings(), grow=True)
    assert not any(part[:4] in (tmp_path / NAME).read_bytes() for part in seen(1)[:2])
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}
    (tmp_path / KEY_NAME).write_bytes(b"x" * 32)
    with pytest.raises(ValueError, match="another key"):
        Table(tmp_path)

"""The ledger's record of what memory made of each report."""

from unittest import mock

from baleen_core.memory.writer import Memory
from baleen_core.store.ledger import schema


def test_a_record_hides_its_sender_and_the_list_shows_it_as_text(scene):
    scene.report(b"From: x\x1b[2Jy@hidden.example\n\nHello\n", "spam", "bob@example.test")
    listed = scene.run("memory", "hidden.example").out
    assert "@hidden.example, for bob@example.test, until 20" in listed and "\x1b" not in listed
    (row,) = scene.rows(schema.remembered)
    assert b"hidden" not in row.sealed
    assert scene.run("memory", "other.example").out.startswith("No recorded report")
    assert scene.run("memory", "not a name").status == 2


def test_a_reporters_oldest_records_make_room(scene):
    for number, user in enumerate(["bob", "bob", "bob", "ann"]):
        scene.report(b"From: x@host%d.example\n\nHello\n" % number, "spam", f"{user}@example.test")
    scene.status()
    with (
        scene.database() as database,
        mock.patch("baleen_core.store.ledger.remembered.MAX_OF_A_REPORTER", 2),
    ):
        Memory(database).prune()
    listed = scene.run("memory").out
    assert [f"host{number}" in listed for number in range(4)] == [False, True, True, True]

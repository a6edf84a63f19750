"""Every release must open what version 1 stored.

`version1/` is the state that `fill` left at WRITTEN, with the ledger as SQL for each database.
Never rewrite it. For a new format, add an upgrade, and a new folder beside this one.
"""

import contextlib
import shutil
import sqlite3
from pathlib import Path

import pytest

from baleen_core.store.ledger.queue import VerdictQueue
from baleen_core.store.models import ModelStore
from tests.feedback.scene import DAY, letter, record

VERSION_1 = Path(__file__).with_name("version1")
WRITTEN = 1_798_000_000.0


@pytest.fixture(autouse=True)
def then(monkeypatch):
    monkeypatch.setattr("time.time", lambda: WRITTEN)


def fill(scene):
    """Make each kind of record, and leave a report in the spool and a verdict in the backlog."""
    ModelStore(scene.state_dir).pin()
    passed = scene.let_pass(8)
    scene.report(scene.flag("lunch"), "ham", "ann")
    scene.report(letter("no id"), "spam", "ann")
    with scene.site() as site:
        site.record_unreviewed(*site.draw(1))
    scene.report(passed[0], "spam", "bob")
    with contextlib.closing(VerdictQueue()) as queue:
        record(queue, letter("fine"), spam=False)
        scene.backlog(queue).save()


def restore(scene, postgresql):
    shutil.copytree(VERSION_1 / "state", scene.state_dir, dirs_exist_ok=True)
    if scene.settings.url:
        postgresql().sql((VERSION_1 / "postgresql.sql").read_text(), scene.settings.url)
        return
    with contextlib.closing(sqlite3.connect(scene.state_dir / "ledger.sqlite")) as connection:
        connection.executescript((VERSION_1 / "sqlite.sql").read_text())


@pytest.mark.parametrize("written_by", ["version 1", "this release"])
def test_stored_state_reads_back(either, request, written_by):
    if written_by == "version 1":
        restore(either, lambda: request.getfixturevalue("postgresql"))
    else:
        fill(either)
    either.write_backlog()
    status = either.status()
    total = status["total"]
    assert (total["passed"], total["rescued"], total["missed"]) == (9, 1, 1)
    assert (total["tagged"]["unreviewed"], status["unmatched"]) == (1, 1)
    learned = {(mail.raw.splitlines()[-1], mail.spam, mail.reporter) for mail in either.learned()}
    assert learned == {
        (b"lunch", False, "ann"),
        (b"no id", True, "ann"),
        (b"passed 0", True, "bob"),
    }
    store = ModelStore(either.state_dir)
    assert store.pinned == store.entries()[0].id


def test_an_upgrade_under_a_wrong_clock_keeps_everything(either, request, monkeypatch):
    restore(either, lambda: request.getfixturevalue("postgresql"))
    monkeypatch.setattr("time.time", lambda: WRITTEN + 365 * DAY)
    either.prune()
    monkeypatch.setattr("time.time", lambda: WRITTEN)
    total = either.status()["total"]
    assert (total["passed"], total["rescued"], len(either.learned())) == (8, 1, 3)

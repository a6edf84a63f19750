"""A clock that is ahead or behind erases nothing, and blocks nothing once it is right again."""

import time

import pytest

from baleen_core.store.ledger import schema
from baleen_core.store.ledger.snapshot import Snapshot
from tests.feedback.scene import DAY, eventually, letter, record

TABLES = (schema.verdicts, schema.tallies, schema.reports, schema.mail)
wrong_clocks = pytest.mark.parametrize("error", [365, -365, 60, -20_000])


@pytest.fixture
def set_clock(monkeypatch):
    """Puts this process's clock so many days from the true time, which is about noon."""
    true, to_noon = time.time, DAY / 2 - time.time() % DAY

    def set_to(days):
        monkeypatch.setattr("time.time", lambda: true() + to_noon + days * DAY)

    set_to(0)
    return set_to


def sizes(scene):
    return [len(scene.rows(table)) for table in TABLES]


def test_commands_delete_nothing(scene, set_clock):
    scene.configure(retention_days=1, window_days=1, report_days=1)
    scene.report(scene.flag("lunch"), "ham")
    before = scene.status()
    set_clock(365)
    scene.let_pass(1)
    for command in ("status", "models", "audit", "retrain"):
        scene.run(command)
    assert sizes(scene) == [2, 2, 1, 1]
    set_clock(0)
    assert scene.status()["total"]["rescued"] == before["total"]["rescued"] == 1


@wrong_clocks
def test_the_daemon_deletes_nothing_and_its_rates_return(either, set_clock, error):
    either.report(either.flag("lunch"), "ham")
    either.status()
    set_clock(error)
    with either.serving() as queue:
        record(queue, letter("fine"), spam=False)
    either.prune()
    set_clock(0)
    with either.serving():
        eventually(lambda: abs(Snapshot.read(either.state_dir).written - time.time()) < 60)
    assert Snapshot.read(either.state_dir).window.total.rescued == 1
    assert sizes(either) == [2, 2, 1, 1]


@wrong_clocks
def test_what_was_written_meanwhile_expires_in_turn(either, set_clock, error):
    either.configure(retention_days=3, window_days=2, report_days=3)
    set_clock(error)
    either.report(either.flag("lunch"), "ham")
    either.prune()
    left = []
    for day in range(4):
        set_clock(day)
        either.prune()
        left.append(sum(sizes(either)))
    assert left == [4, 4, 0, 0]


def test_pruning_goes_on_while_the_clock_stays_wrong(scene, set_clock):
    scene.configure(retention_days=3)
    scene.let_pass(1)
    for day in range(365, 375):
        set_clock(day)
        scene.let_pass(1)
        scene.prune()
    assert len(scene.rows(schema.verdicts)) == 3


@pytest.mark.parametrize("errors", [(365, 0), (0, -365), (-365, 0), (0, 365)])
def test_a_change_of_mind_counts_across_a_jump(either, set_clock, errors):
    flagged = either.flag("lunch")
    for error, label in zip(errors, ("ham", "spam"), strict=True):
        set_clock(error)
        either.report(flagged, label)
        either.prune()
    assert [mail.spam for mail in either.learned()] == [True]

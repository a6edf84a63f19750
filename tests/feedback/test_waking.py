"""The ledger's service sleeps until something needs it. Here its own timer never runs out."""

import contextlib
import os
import shutil
import socket
import time

import pytest

from baleen_core.memory import history
from baleen_core.memory.notes import Sent
from baleen_core.memory.table import Table
from baleen_core.memory.traits import person
from baleen_core.store.ledger import flushing, schema, window
from baleen_core.store.ledger.queue import ALARM_BYTES
from baleen_core.store.spool import Spool
from baleen_milter.process import ledger_service
from tests.feedback.scene import DAY, Scene, eventually, letter, record
from tests.feedback.test_ledger import count_verdicts, metric


@pytest.fixture(autouse=True)
def no_timer(monkeypatch):
    monkeypatch.setattr(ledger_service, "QUIET_SECONDS", DAY)
    monkeypatch.setattr(ledger_service, "BUSY_SECONDS", 0.02)
    monkeypatch.setattr(ledger_service, "URGENT_SECONDS", 0.02)


@contextlib.contextmanager
def asleep(scene):
    with scene.serving() as queue:
        eventually(lambda: flushing.flush(scene.state_dir, flushing.COUNT))
        yield queue


def test_a_verdict_waits_until_a_command_a_scrape_or_a_stop_needs_it(tmp_path):
    scene = Scene(tmp_path / ("a path too long for a socket " * 4))
    with asleep(scene) as queue:
        record(queue, letter("one"), spam=False)
        time.sleep(0.1)
        assert count_verdicts(scene) == 0
        assert len(scene.history()) == 1
        record(queue, letter("two"), spam=False)
        assert scene.status()["total"]["passed"] == 2
        record(queue, letter("three"), spam=True)
        scene.report(letter("pills"), "spam")
        eventually(
            lambda: metric(scene, "baleen_feedback_total", verdict="unmatched", label="spam")
        )
        assert (scene.state_dir / flushing.SOCKET_NAME).stat().st_mode & 0o777 == 0o600
        record(queue, letter("four"), spam=False)
    assert count_verdicts(scene) == 4
    assert not flushing.flush(scene.state_dir)


def test_a_report_finds_the_verdict_that_waited_even_in_a_new_spool(scene):
    spool = Spool(scene.state_dir)
    with asleep(scene) as queue:
        shutil.rmtree(spool.path)
        eventually(lambda: flushing.flush(scene.state_dir) and spool.path.exists())
        spool.drop(record(queue, letter("lunch"), spam=True), spam=False, reporter="bob")
        eventually(lambda: not spool.waiting())
        move = spool.path / f"{time.time_ns()}-secret.move"  # as Dovecot's hook leaves it
        move.touch(0o600)
        move.write_bytes(b"--spam\n\n" + record(queue, letter("pills"), spam=False))
        move.chmod(0o440)
        eventually(lambda: not spool.waiting())
        assert sorted(row.flagged for row in scene.rows(schema.reports)) == [False, True]


def test_a_users_own_mail_reaches_memory_unasked(scene):
    ann = person("ann@example.org")
    with asleep(scene):
        scene.notes.put(Sent(person("bob@example.test"), b"id", [ann], time.time()))
        eventually(lambda: history.was_written_to(Table(scene.state_dir), ann))


def test_a_batch_is_written_unasked(scene):
    with asleep(scene) as queue:
        while queue.end < ALARM_BYTES:
            record(queue, letter("burst"), spam=False)
        eventually(lambda: count_verdicts(scene))


def test_a_scrape_counts_again_only_after_a_write_by_anybody(scene, monkeypatch):
    def passed():
        assert flushing.flush(scene.state_dir, flushing.COUNT, patience=60)
        ledger = ledger_ids[-1]
        return metric(scene, "baleen_window_messages", ledger=ledger, kind="passed")

    ledger_ids, count = [], window.count_window
    monkeypatch.setattr(window, "count_window", lambda db: ledger_ids.append(db.id) or count(db))
    with asleep(scene) as queue:
        assert passed() == 0
        before = len(ledger_ids)
        assert (passed(), len(ledger_ids)) == (0, before)
        record(queue, letter("fine"), spam=False)
        assert passed() == 1
        scene.let_pass(2)
        assert passed() == 3


def test_a_silent_client_or_a_deleted_socket_does_no_lasting_harm(scene):
    path = scene.state_dir / flushing.SOCKET_NAME
    with asleep(scene), socket.socket(socket.AF_UNIX) as silent:
        silent.connect(os.fspath(path))
        path.unlink()
        scene.report(letter("pills"), "spam")
        eventually(lambda: flushing.flush(scene.state_dir))


def test_a_command_goes_on_without_a_daemon_that_hangs(scene):
    scene.let_pass(1)
    with flushing.listen(scene.state_dir) as listener:
        assert not flushing.flush(scene.state_dir, patience=0.01)
        listener.accept()[0].close()
    assert scene.status()["total"]["passed"] == 1  # The socket is left, as after a kill.

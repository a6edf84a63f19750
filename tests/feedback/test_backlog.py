"""From the workers to the database: no verdict is lost, or counted twice, whoever is killed."""

import contextlib
import os
import random
import signal

import msgspec
import pytest

from baleen_core.store.ledger import backlog, schema, shared_queue, verdicts
from baleen_core.store.ledger.queue import VerdictQueue
from baleen_core.store.ledger.shared_queue import SharedQueue
from rigs.daemon import Daemon
from tests.feedback.scene import eventually, letter, record


@pytest.fixture
def queue():
    with contextlib.closing(VerdictQueue()) as made:
        yield made


@pytest.fixture
def texts():
    with contextlib.closing(SharedQueue(msgspec.json.Decoder(str))) as made:
        yield made


def take(queue):
    taken = []
    for batch, end in queue.batches():
        taken += batch
        queue.release(end)
    return taken


def test_long_records_from_many_processes_arrive_whole(texts):
    written = {name: [f"{name}\n" * 700 * size for size in range(1, 40)] for name in "abcd"}
    writers, taken = [], []
    for own in written.values():
        if not (pid := os.fork()):
            os._exit(not all(map(texts.write, own)))
        writers.append(pid)
    while writers:
        writers = [pid for pid in writers if not os.waitpid(pid, os.WNOHANG)[0]]
        taken += take(texts)
    assert {name: [text for text in taken if text[0] == name] for name in written} == written
    assert os.fstat(texts._file).st_blocks * 512 < texts.end / 100


def test_a_record_whose_writer_was_killed_harms_no_other(texts):
    texts.write("before")
    os.write(texts._file, b'\n"cut in a character \xc3')
    assert take(texts) == ["before"]
    texts.write("after")
    assert take(texts) == ["after"]


def test_a_full_queue_refuses_a_record_at_once(texts, monkeypatch):
    monkeypatch.setattr(shared_queue, "MAX_BYTES", 10)
    assert [texts.write(text) for text in ("one", "two", "three")] == [True, True, False]
    assert take(texts) == ["one", "two"] and texts.write("four")


def test_verdicts_count_once_wherever_their_reader_dies(either, queue, monkeypatch):
    monkeypatch.setattr(shared_queue, "BATCH_BYTES", 1000)
    chance, sent = random.Random(0), 0
    with either.database() as database:
        for _ in range(40):
            for _ in range(chance.randrange(8)):
                record(queue, letter("lunch"), spam=False)
                sent += 1
            reader = either.backlog(queue)
            if chance.random() < 0.3:
                with monkeypatch.context() as killed:
                    if chance.random() < 0.5:
                        killed.setattr(queue, "release", lambda _: None)
                    reader.save()
            for batch in reader.batches():
                if chance.random() < 0.7:
                    verdicts.write(database, batch)
                    if chance.random() < 0.7:
                        continue
                break
    either.write_backlog(queue)
    assert len(either.rows(schema.verdicts)) == either.status()["total"]["passed"] == sent


def test_a_backlog_with_no_room_drops_the_oldest_and_counts_them(scene, queue, monkeypatch, caplog):
    monkeypatch.setattr(shared_queue, "BATCH_BYTES", 1)
    (scene.state_dir / "backlog").write_text("in the way")
    waiting = scene.backlog(queue)
    record(queue, letter("one"), spam=False)
    monkeypatch.setattr(backlog, "MAX_MEMORY_BYTES", 2.5 * queue.end)
    for _ in range(4):
        record(queue, letter("one"), spam=True)
        waiting.begin_round()
    assert waiting.dropped == 3 and caplog.text.count("verdicts wait in memory") == 1
    (scene.state_dir / "backlog").unlink()
    assert waiting.save() and waiting.disk_bytes
    (scene.state_dir / "backlog" / "0.v1").write_text("cut short by a power failure")
    scene.write_backlog()
    assert [row.spam for row in scene.rows(schema.verdicts)] == [True, True]


def test_the_daemon_loses_no_verdict_when_its_ledger_is_killed(scene):
    with Daemon(None, "workers = 1", state_dir=scene.state_dir) as daemon:
        with daemon.client() as client:
            ids = {client.scan(letter(f"fine {n}")).header("X-Baleen-Id") for n in range(60)}
        os.kill(daemon.children()["ledger"], signal.SIGKILL)
        eventually(lambda: {row.id for row in scene.rows(schema.verdicts)} == ids)

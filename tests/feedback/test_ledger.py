"""The ledger and its service: what is stored, and what happens when the database fails."""

import contextlib
import sqlite3
import time

import pytest
import sqlalchemy as sql
from prometheus_client import CollectorRegistry

from baleen_core.store.ledger import database, flushing, schema, verdicts
from baleen_core.store.ledger.digest import text_digest
from baleen_core.store.ledger.queue import new_id
from baleen_core.store.ledger.snapshot import Snapshot
from baleen_core.store.ledger.verdict import Verdict
from baleen_core.store.models import ModelStore
from baleen_core.store.spool import Spool
from baleen_milter.process import ledger_chores, ledger_metrics
from baleen_milter.process.ledger_metrics import LedgerCollector
from tests.feedback.scene import DAY, Scene, eventually, letter, record, tiny_model, with_id

RATIO = "baleen_false_positive_ratio"


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr(ledger_chores, "RETRY_SECONDS", 0.02)
    monkeypatch.setattr(database, "WAIT_SECONDS", 0.2)


def metric(scene, name, **labels):
    registry = CollectorRegistry()
    registry.register(LedgerCollector(scene.state_dir, lambda: tiny_model().manifest.holdout))
    return registry.get_sample_value(name, labels)


def passed(scene):
    flushing.flush(scene.state_dir, flushing.COUNT)
    window = Snapshot.read(scene.state_dir).window
    return window.total.passed if window else None


def count_verdicts(scene):
    with scene.database() as ledger, ledger.reading() as connection:
        return connection.scalar(sql.select(sql.func.count()).select_from(schema.verdicts))


def test_rates_and_counters_survive_a_restart(either):
    with either.serving() as queue:
        for number in range(3):
            record(queue, letter(f"fine {number}"), spam=False)
        either.report(record(queue, letter("lunch"), spam=True), "ham")
        eventually(lambda: metric(either, RATIO, source="reported") == 0.25)
    (either.state_dir / "rates.json").unlink()
    with either.serving():
        eventually(lambda: metric(either, RATIO, source="reported") == 0.25)
    assert metric(either, "baleen_feedback_total", verdict="spam", label="ham") == 1
    assert metric(either, "baleen_feedback_total", verdict="unmatched", label="ham") == 0
    assert metric(either, f"{RATIO}_lower", source="reported") < 0.25
    assert metric(either, RATIO, source="holdout") == 0.001
    assert metric(either, RATIO, source="audited") is None


def test_a_repeated_label_is_counted_once(either):
    flagged = either.flag("lunch")
    for label in ("spam", "spam", "ham"):
        either.report(flagged, label)
    either.status()
    either.report(flagged, "ham")
    with either.serving():
        eventually(lambda: not Spool(either.state_dir).waiting())
    counted = [
        metric(either, "baleen_feedback_total", verdict="spam", label=x) for x in ("ham", "spam")
    ]
    assert counted == [1, 0]


def test_the_ledger_holds_no_text_and_no_plain_digest(scene):
    with scene.serving() as queue:
        record(queue, letter("swordfish", subject="marlin"), spam=False)
    stored = b"".join(path.read_bytes() for path in scene.state_dir.rglob("*") if path.is_file())
    assert count_verdicts(scene) == 1
    for secret in (b"swordfish", b"marlin", b"example.org", text_digest(b"swordfish")[:16]):
        assert secret not in stored
    key = (scene.state_dir / "ledger.key").read_bytes()
    assert key not in (scene.state_dir / "ledger.sqlite").read_bytes()


def test_verdicts_wait_out_a_locked_database_and_a_restart(scene):
    scene.let_pass(1)
    with contextlib.closing(sqlite3.connect(scene.state_dir / "ledger.sqlite")) as other:
        other.execute("BEGIN EXCLUSIVE")
        with scene.serving() as queue:
            for number in range(50):
                record(queue, letter(f"fine {number}"), spam=False)
            eventually(lambda: metric(scene, "baleen_ledger_backlog_bytes"))
            assert metric(scene, "baleen_ledger_up") == 0
    with scene.serving():
        eventually(lambda: passed(scene) == 51 and metric(scene, "baleen_ledger_up"))
    assert metric(scene, "baleen_ledger_errors_total") > 0
    assert metric(scene, "baleen_ledger_backlog_bytes") == 0


def test_a_deleted_database_is_made_again(scene):
    scene.let_pass(7)
    with scene.serving() as queue:
        eventually(lambda: passed(scene) == 7)
        (scene.state_dir / "ledger.sqlite").unlink()
        record(queue, letter("fine"), spam=False)
        eventually(lambda: passed(scene) == 1)


def test_a_damaged_database_is_named_and_its_rates_lapse(scene, caplog, monkeypatch):
    scene.report(scene.flag("lunch"), "ham")
    with scene.serving():
        eventually(lambda: metric(scene, RATIO, source="reported") == 1)
    (scene.state_dir / "ledger.sqlite").write_bytes(b"not a database" * 100)
    monkeypatch.setattr(ledger_metrics, "STALE_SECONDS", 0.2)
    with scene.serving():
        eventually(lambda: metric(scene, "baleen_ledger_errors_total") > 5)
        eventually(lambda: metric(scene, RATIO, source="reported") is None)
    assert caplog.text.count("ledger.sqlite: file is not a database") == 1
    assert "ledger.sqlite: file is not a database" in scene.run("status").err


def test_a_report_that_comes_before_its_verdict_is_matched_later(either):
    scanned = time.time() - 600
    verdict = Verdict(new_id(scanned), "Q", scanned, 9, True, "tag", "m1", text_digest(b"lunch"), 1)
    either.report(with_id(letter("lunch"), verdict.id), "ham")
    assert either.status()["unmatched"] == 1
    with either.database() as ledger:
        verdicts.write(ledger, [verdict])
    status = either.status()
    assert (status["unmatched"], status["total"]["rescued"]) == (0, 1)


def test_verdicts_expire(either, monkeypatch):
    monkeypatch.setattr(verdicts, "PRUNED_AT_ONCE", 4)
    either.configure(retention_days=2)
    either.let_pass(10, age=3 * DAY)
    either.let_pass(3, age=DAY)
    with either.serving():
        eventually(lambda: count_verdicts(either) == 3)


def test_a_newer_format_is_refused_and_an_older_one_upgraded(either, monkeypatch):
    either.let_pass(2)
    with monkeypatch.context() as release:
        upgrades = []
        release.setattr(schema, "VERSION", schema.VERSION + 1)
        release.setitem(schema.UPGRADES, schema.VERSION - 1, upgrades.append)
        assert either.status()["total"]["passed"] == either.status()["total"]["passed"] == 2
        assert len(upgrades) == 1
    assert "needs a newer release" in either.run("status").err


def test_junk_in_the_spool_is_discarded_and_holds_nothing_up(either, tmp_path):
    spool = either.state_dir / "spool"
    either.report(letter("elsewhere"), "ham")
    elsewhere = next(spool.iterdir()).rename(tmp_path / "elsewhere")
    (spool / "0.report").symlink_to(elsewhere)
    (spool / "1.report").hardlink_to(elsewhere)
    (spool / "2.report").write_bytes(b"\xff" * 10_000)
    (spool / "3.report").mkdir()
    slip = rb'{"version": 1, "spam": true, "reporter": "a\u0000b", "time": 1e300}'
    (spool / "4.report").write_bytes(slip + b"\n" + letter("pills"))
    for name, text in {"x": b"--ham\n\n", "5": b"--ham\n" * 99, "9" * 200: b"\xff\n\n"}.items():
        (spool / f"{name}.move").write_bytes(text + letter("tea"))
        (spool / f"{name}.move").chmod(0o440)
    assert [mail.raw for mail in either.learned()] == [letter("pills")]
    assert [path.name for path in spool.iterdir()] == ["3.report"]
    assert elsewhere.exists()


@pytest.mark.parametrize(("encoding", "name"), [("SQL_ASCII", "иван"), ("LATIN1", r"\u0438")])
def test_a_database_in_another_encoding_works(postgresql, tmp_path, encoding, name):
    postgresql.sql(f"CREATE DATABASE {encoding} ENCODING '{encoding}' TEMPLATE template0")
    scene = Scene(tmp_path, postgresql.url().removesuffix("postgres") + encoding.lower())
    ModelStore(scene.state_dir).promote(tiny_model(1), "обучена")
    with scene.serving() as queue:
        scene.report(record(queue, letter("обед"), spam=True), "ham", "иван")
        eventually(lambda: metric(scene, RATIO, source="reported") == 1)
    (mail,) = scene.learned()
    assert mail.raw.endswith(letter("обед")) and mail.reporter.startswith(name)
    assert metric(scene, "baleen_ledger_errors_total") == 0

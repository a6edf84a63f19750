"""`baleen status` for a period, its page, and the settings in force."""

import argparse
import json
import stat
import time
from datetime import datetime, timedelta

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from baleen_core.model.model import Model
from baleen_core.store.ledger import schema, verdicts
from baleen_core.store.ledger.queue import Grounds, new_id
from baleen_core.store.ledger.verdict import Verdict
from baleen_trainer import periods
from baleen_trainer.site.figures import _days
from tests.feedback.scene import DAY, tiny_model

NOW = "2026-03-31T22:30"


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Sets the local time, in a zone whose clocks go forward in March."""

    def set_to(moment):
        monkeypatch.setattr("time.time", lambda: at(moment))

    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
    time.tzset()
    set_to(NOW)
    yield set_to
    monkeypatch.undo()
    time.tzset()


def at(moment):
    return datetime.fromisoformat(moment).timestamp()


def flag(scene, *reasons):
    batch = [
        Verdict(
            new_id(), "Q", time.time(), 9.0, True, "tag", "m1", b"", 1.0, grounds=Grounds(5.0, why)
        )
        for why in reasons
    ]
    with scene.database() as database:
        verdicts.write(database, batch)


def figures(scene, *options):
    ran = scene.run("status", "--json", *options)
    assert ran.status == 0, ran.err
    return json.loads(ran.out)


def test_last_month_is_whole_on_the_last_day_of_this_one(either, clock):
    either.configure(retention_days=5, window_days=5)  # The figures must outlast the verdicts.
    for moment, passed in (("01-31T23:59", 1), ("02-01T00:00", 20), ("02-28T23:59", 300)):
        clock(f"2026-{moment}")
        either.let_pass(passed, age=0)
        flag(either, "known-sender:-4.0,wording:+3.0,header:+2.0", "blocked-link:+90.0", None)
        either.report(either.flag(f"lunch {moment}", age=0), "ham")
        either.prune()
    for day in range(25, 32):
        clock(f"2026-03-{day:02}T00:00")
        either.let_pass(1, age=0)
        either.prune()
    clock(NOW)
    assert len(either.rows(schema.verdicts)) < 8
    month = figures(either, "--during", "last-month")
    assert month == figures(either, "--since", "2026-02", "--until", "2026-02-28")
    total = month["total"]
    assert (total["passed"], total["flagged"], total["rescued"]) == (320, 8, 2)
    assert total["reported_false_positive_ratio"]["value"] == 2 / 322
    assert month["missing"] is None
    assert [(cause["code"], cause["messages"]) for cause in month["reasons"]] == [
        ("blocked-link", 2),
        ("wording", 2),
        ("other", 4),
    ]
    assert [day["passed"] for day in month["days"].values()] == [20, *[0] * 26, 300]
    assert "All mail scanned in February 2026" in either.run("status", "--during", "2026-02").out


def test_time_that_the_ledger_lacks_is_said_and_never_counted(scene, tmp_path):
    assert "has no figures" in scene.run("status", "--since", "7d").err
    scene.let_pass(5, age=200 * DAY)
    scene.let_pass(7, age=100 * DAY)
    page = tmp_path / "page.html"
    year = figures(scene, "--since", "52w", "--report", page)
    assert (year["total"]["passed"], min(year["days"])) == (7, "2025-10-02")
    assert "no figures from before 2025-10-02" in year["missing"]
    assert "no figures from before 2025-10-02" in page.read_text()
    assert "no figures from before" in scene.run("status", "--since", "52w").out
    for period, words in (("2025-09", "kept for 180 days"), ("2026-04", "only starts on")):
        ran = scene.run("status", "--during", period)
        assert (ran.status, ran.out, words in ran.err) == (2, "", True)


def test_reasons_from_before_they_were_tallied_come_from_the_verdicts(scene, clock):
    clock("2026-03-30T10:00")
    flag(scene, "wording:+6.0")
    with scene.database() as database, database.writing() as connection:
        connection.execute(schema.reason_tallies.delete())
    clock(NOW)
    flag(scene, "wording:+6.0")
    assert [cause["messages"] for cause in figures(scene, "--since", "7d")["reasons"]] == [2]


def test_the_page_is_private_and_keeps_text_as_text(scene, tmp_path):
    scene.let_pass(50)
    flag(scene, "<script>\x1b[2J\u202e$x$:+6.0")
    scene.report(scene.flag("lunch"), "ham")
    ran = scene.run("status", "--report", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert stat.S_IMODE((tmp_path / "page.html").stat().st_mode) == 0o600
    assert page.count("<svg") == 3 and "1.96%" in page and "Over the budget" in page
    assert r"&lt;script&gt;\x1b[2J\u202e$x$" in page and "<script" not in page
    assert r"<script>\x1b[2J\u202e$x$" in ran.out
    assert "folder that exists" in scene.run("status", "--report", tmp_path / "no/page").err


def test_status_shows_the_rates_of_the_settings_in_force(scene):
    model = tiny_model()
    held_out = ((1.9, 90, 500), (2.0, 80, 499), (5.0, 2, 490), (8.0, 0, 400))
    manifest = msgspec.structs.replace(model.manifest, held_out=held_out)
    Model(manifest, model.classifier, {}, model.typical).save(scene.state_dir / "current.model")
    entry = '\n[[recipients]]\nto = ["boss@example.test"]\nspam_score = 50'
    scene.config.write_text(f'spam_score = 2\naction = "reject"\n{scene.config.read_text()}{entry}')
    status = scene.status()
    assert status["holdout"]["false_positive_ratio"]["value"] == 80 / 2000
    assert (status["spam_score"], status["reject_score"]) == (2, None)
    site, boss = scene.run("status").out.split("as for boss@example.test")
    assert "(80 of 2,000" in site and "OVER BUDGET" in site and "rejects nothing" in site
    assert "false positives, holdout   no data" in boss


@pytest.mark.parametrize(
    ("text", "start", "end"),
    [
        ("2025-12", "2025-12-01", "2026-01-01"),
        ("last month", "2026-02-01", "2026-03-01"),
        ("2026-03-29", "2026-03-29", "2026-03-30"),
        ("yesterday", "2026-03-30", "2026-03-31"),
        ("2026-03-01 09:00Z", "2026-03-01T10:00", "2026-03-01T10:00"),
        ("36h", "2026-03-30T10:30", "2026-03-30T10:30"),
    ],
)
def test_the_forms_of_when(text, start, end):
    assert (periods.start_of(text), periods.end_of(text)) == (at(start), at(end))


@given(st.text("0123456789-:T .dw+Z", max_size=22) | st.sampled_from(["9999-12", "0001-01-01"]))
def test_any_text_is_a_time_or_a_plain_error(text):
    try:
        assert 0 <= periods.start_of(text) <= periods.end_of(text)
    except argparse.ArgumentTypeError as error:
        assert "such as" in str(error)


@given(st.integers(490_000, 500_000), st.integers(1, 2000))
def test_the_days_share_out_every_hour(first, length):
    days = dict(_days(range(first, first + length)))
    assert [hour for hours in days.values() for hour in hours] == [*range(first, first + length)]
    assert max(days) - min(days) == timedelta(len(days) - 1)

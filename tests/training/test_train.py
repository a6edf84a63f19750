"""`baleen train`, as an administrator uses it."""

import json
import os
import stat

import msgspec
import pytest

from baleen_core.message import parse
from baleen_core.model.manifest import SPAM_SCORE, Source
from baleen_core.model.model import Model
from baleen_trainer.features.extraction import Plan
from baleen_trainer.features.gathering import gather
from baleen_trainer.learning.labels import choose
from baleen_trainer.learning.pipeline import Options, train
from baleen_trainer.recipes.catalogue import DEFAULT
from tests import samples
from tests.training.mail import flagged, mail, trained_on

NEW = range(1000, 1100)


def test_a_few_hundred_messages_give_a_usable_cautious_model(baleen, tmp_path):
    result = baleen("train", *samples.write_sources(tmp_path, 120, 80), "--out", tmp_path / "m")
    model = Model.load(tmp_path / "m")
    assert flagged(model, map(samples.ham, NEW)) == 0
    assert flagged(model, map(samples.spam, NEW)) >= 90
    assert model.manifest.reject_score is None
    assert stat.S_IMODE((tmp_path / "m").stat().st_mode) == 0o600
    said = " ".join(result.out.split())
    assert f"The mask keeps {len(model.manifest.columns)} of" in said
    assert "False-positive rate: 0.00% (0 of 24; 95% interval 0.00% to 13.80%)" in said
    assert "can only show a rate below 2.50%; showing 0.2% takes about 1,500 ham" in said


def test_one_seed_gives_one_model_and_leaves_the_mail_alone(baleen, tmp_path):
    sources = samples.write_sources(tmp_path / "mail", 300, 250)  # two batches, for two processes
    files = sorted((tmp_path / "mail").rglob("*.eml"))
    before = [(file.read_bytes(), file.stat().st_mtime_ns) for file in files]
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        assert baleen("train", *sources, "--seed", seed, "--out", tmp_path / name).status == 0
    a, b, c = ((tmp_path / name).read_bytes() for name in "abc")
    assert a == b != c
    assert [(file.read_bytes(), file.stat().st_mtime_ns) for file in files] == before


def test_five_years_of_ham_against_thirty_days_of_spam():
    def dated(raw, year):
        return raw + f"Sent in {year}\n".encode()

    end = samples.START
    ham_times = [end - (1500 - n) * 1.2 * samples.DAY for n in range(1500)]
    spam_times = [end - (150 - n) * 0.2 * samples.DAY for n in range(150)]
    ham = [dated(samples.ham(n, time=t), 2020 + n // 300) for n, t in enumerate(ham_times)]
    spam = [dated(samples.spam(n, time=t), 2025) for n, t in enumerate(spam_times)]
    model = trained_on(mail(ham, False, ham_times) + mail(spam, True, spam_times)).model

    assert (model.manifest.holdout.ham, model.manifest.holdout.spam) == (300, 30)
    later = range(2000, 2100)
    assert flagged(model, (dated(samples.ham(n, time=end + n), 2025) for n in later)) == 0
    assert flagged(model, (dated(samples.spam(n, time=end + n), 2026) for n in later)) >= 95


def test_the_holdout_has_no_part_in_what_it_judges():
    def run(newest_spam):
        ham = [samples.ham(n) for n in range(200)]
        spam = [samples.spam(n) for n in range(160)] + [newest_spam(n) for n in range(160, 200)]
        return trained_on(mail(ham, False) + mail(spam, True))

    usual = run(samples.spam)
    odd = run(lambda n: samples.written(["zebra", "quartz", "meeting"], n, domain="example.com"))
    assert usual.model.manifest.searched == odd.model.manifest.searched
    assert usual.model.manifest.columns == odd.model.manifest.columns
    assert usual.judged_scores[:40] == pytest.approx(odd.judged_scores[:40], abs=1e-5)
    assert odd.model.manifest.holdout.caught < 20 < usual.model.manifest.holdout.caught


def test_misfiled_spam_is_listed_and_does_not_set_the_threshold(baleen, tmp_path):
    sources = samples.write_sources(tmp_path, 300, 200)
    blatant = [samples.written(samples.PITCH, n, domain="example.net") for n in (500, 501)]
    samples.write_folder(tmp_path / "ham", blatant)
    result = baleen("train", *sources, "--out", tmp_path / "m")
    assert "00300.eml" in result.out and "00301.eml" in result.out
    assert flagged(Model.load(tmp_path / "m"), map(samples.spam, NEW)) >= 90


def test_enough_ham_supports_rejecting():
    messages = mail(map(samples.ham, range(400)), False) + mail(map(samples.spam, range(99)), True)
    plan = Plan.of_groups(["evidence"], 0)
    examples = choose(gather(messages, plan), [], 0)
    manifest = train(
        examples, plan, Options(DEFAULT, max_fp=0.05, max_reject_fp=0.01)
    ).model.manifest
    assert manifest.reject_score > SPAM_SCORE


def test_a_keyword_is_shared_by_several_senders():
    private = [samples.message("Hello", f"zanzibar {n}", number=n) for n in range(60)]
    ham = private + [samples.ham(n) for n in range(60)]
    trained = trained_on(mail(ham, False) + mail(map(samples.spam, range(60)), True))
    assert "keyword:lottery" in trained.model.manifest.searched
    assert b"zanzibar" not in trained.model.to_bytes()


def test_an_unreadable_file_is_named_and_skipped(baleen, tmp_path):
    sources = samples.write_sources(tmp_path, 30, 30)
    (tmp_path / "ham/broken.gz").write_bytes(b"\x1f\x8b\x08 not really")
    result = baleen("train", *sources, "--out", tmp_path / "m")
    assert result.status == 0
    assert "Skipped" in result.err and "broken.gz" in result.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "name some mail"),
        (["--ham", "ham", "--recipe", "woa-rotation-forest"], "found 30 ham and 0 spam"),
        (["--ham", "empty", "--spam", "empty"], "found no mail"),
        (["--ham", "ham", "--spam", "absent"], "absent: no such file"),
        (["--ham", "ham", "--table", "ham"], "can't be mixed"),
    ],
)
def test_clear_errors(baleen, tmp_path, monkeypatch, options, message):
    samples.write_sources(tmp_path, 30, 30)
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path)
    result = baleen("train", *options, "--out", "m")
    assert (result.status, os.path.lexists("m")) == (2, False)
    assert message in result.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["train", "--ham", "kept", "--out", "kept"], "names that file too"),
        (["train", "--ham", "link", "--out", "m", "--report", "kept"], "names that file too"),
        (["train", "--ham", "kept", "--out", "m", "--report", "m"], "names that file too"),
        (["evaluate", "--ham", ".", "--model", "kept", "--report", "kept"], "names that file too"),
        (["train", "--ham", "ind\udce9sirable", "--out", "m"], "not named in UTF-8"),
        (["train", "--table", "kept", "--groups", "evidence", "--out", "m"], "has its own"),
        (["train", "--table", "kept", "--recipe", "iffo-srrnn", "--out", "m"], "words of mail"),
        (["evaluate", "--ham", "kept", "--max-fp", "1%"], "--max-fp goes with --replay"),
    ],
)
def test_refused_before_any_work(baleen, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kept").write_bytes(samples.ham(0))
    (tmp_path / "link").symlink_to("kept")
    (tmp_path / "ind\udce9sirable").mkdir()
    result = baleen(*options)
    assert result.status == 2 and message in result.err
    assert (tmp_path / "kept").read_bytes() == samples.ham(0)


@pytest.mark.parametrize(
    ("option", "message"), [("--out", "may not write"), ("--state-dir", "or use --out")]
)
def test_a_closed_folder_is_named_before_any_work(baleen, tmp_path, monkeypatch, option, message):
    monkeypatch.setattr("os.access", lambda path, mode: False)  # No folder is closed to root.
    result = baleen("train", *samples.write_sources(tmp_path, 5, 5), option, tmp_path / "closed")
    assert result.status == 2 and message in result.err and "Read" not in result.err


def test_a_model_of_very_many_sources_loads(site_model):
    model = Model.load(site_model)
    sources = tuple(Source("ham", f"/var/vmail/{number:0100}") for number in range(50_000))
    model.manifest = msgspec.structs.replace(model.manifest, sources=sources)
    assert Model.from_buffer(model.to_bytes(), "many").manifest.sources == sources


def test_without_out_it_becomes_the_sites_model(baleen, tmp_path):
    state = ["--state-dir", tmp_path / "state"]
    assert baleen("train", *samples.write_sources(tmp_path, 60, 60), *state).status == 0
    used = json.loads(baleen("evaluate", "--ham", tmp_path / "ham", "--json", *state).out)["model"]
    assert used == Model.load(tmp_path / "state/current.model").manifest.id


def test_a_table_of_other_columns_is_evaluated_but_not_served(baleen, tmp_path):
    rows = [f"{n % 7 + 10 * (n % 2)},{n},{'spam' if n % 2 else 'ham'}\n" for n in range(200)]
    table, model = tmp_path / "t.csv", tmp_path / "m"
    table.write_text("height,width,label\n" + "".join(rows))
    assert baleen("train", "--table", table, "--out", model).status == 0
    figures = json.loads(baleen("evaluate", "--table", table, "--model", model, "--json").out)
    assert figures["ranking_error"] == 0
    refused = baleen("check", "--model", model, table)
    assert refused.status == 2 and "can't be computed from mail" in refused.err


def test_a_model_of_spambase_scores_mail(baleen, corpora, tmp_path):
    table = corpora / "tables/spambase.data"
    assert baleen("train", "--table", table, "--out", tmp_path / "m").status == 0
    model = Model.load(tmp_path / "m")
    pitch = samples.message("FREE MONEY!!!", "REMOVE your credit worries! $5,000 FREE!! " * 5)
    note = samples.message("Re: meeting", "George, the project meeting is in the hp lab.")
    assert model.score(parse(pitch)) > model.score(parse(note)) + 3
    assert (model.manifest.holdout, model.manifest.reject_score) == (None, None)


def test_a_second_model_names_the_kind(baleen, tmp_path):
    lures = ["verify", "account", "password", "suspended", "login", "bank"]
    phish = [samples.written(lures, n, domain="example.com") for n in range(61)]
    spam = samples.write_folder(tmp_path / "spam", map(samples.spam, range(60)))
    phishing = samples.write_folder(tmp_path / "phishing", phish[:60])
    baleen("train", "--spam", spam, "--phishing", phishing, "--out", tmp_path / "m")
    new = samples.write_folder(tmp_path / "new", [samples.spam(99), phish[60]])
    lines = baleen("check", "--json", "--model", tmp_path / "m", new).out.splitlines()
    assert [json.loads(line)["verdict"] for line in lines] == ["spam", "phishing"]
    refused = baleen("evaluate", "--model", tmp_path / "m", "--spam", spam)
    assert refused.status == 2 and "tells spam from phishing" in refused.err

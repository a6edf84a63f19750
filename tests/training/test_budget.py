"""The budget is a setting, and the printed rates count every false positive."""

import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from baleen_core.message import parse
from baleen_core.model.model import STARTER, Model
from rigs.daemon import Daemon
from tests import samples
from tests.milter.dial import dial_model, scoring

BUDGETS = st.floats(1e-6, 0.1)


@pytest.fixture(scope="module")
def manifest(site_model):
    return Model.load(site_model).manifest


@given(BUDGETS, BUDGETS)
def test_a_stricter_budget_never_lowers_the_threshold(manifest, one, other):
    stricter, looser = sorted((one, other))
    assert manifest.rise_for(stricter) >= manifest.rise_for(looser) - 1e-9
    assert manifest.rise_for(manifest.max_fp) == pytest.approx(0)


def test_the_setting_gives_the_threshold_that_training_would(baleen, tmp_path):
    sources = samples.write_sources(tmp_path, 80, 80)
    for budget in ("0.002", "0.0005"):
        baleen("train", *sources, "--max-fp", budget, "--out", tmp_path / budget)
    usual, strict = (Model.load(tmp_path / budget) for budget in ("0.002", "0.0005"))
    message = parse(samples.spam(900))
    assert usual.for_budget(0.0005).score(message) == pytest.approx(strict.score(message), abs=0.05)
    assert usual.for_budget(0.0005).manifest.holdout.ham == strict.manifest.holdout.ham


def test_the_commands_follow_it_at_a_site_that_has_no_model(baleen, tmp_path):
    (tmp_path / "baleen.toml").write_text("max_fp = 0.0002")
    (tmp_path / "spam.eml").write_bytes(samples.spam(1))
    site = ["--config", tmp_path / "baleen.toml", "--state-dir", tmp_path]
    assert json.loads(baleen("status", "--json", *site).out)["budget"] == 0.0002
    score = json.loads(baleen("check", "--json", tmp_path / "spam.eml", *site).out)["score"]
    assert score <= Model.load(STARTER).score(parse(samples.spam(1))) - math.log(10) + 1e-6


def test_deleting_the_setting_restores_the_default(baleen, tmp_path):
    config, sources = tmp_path / "baleen.toml", samples.write_sources(tmp_path, 30, 30)
    site = ["--config", config, "--state-dir", tmp_path / "state"]

    def budget(settings):
        config.write_text(settings)
        return json.loads(baleen("status", "--json", *site).out)["budget"]

    config.write_text("max_fp = 0.02")
    baleen("train", *sources, "--groups", "spambase", "--optimizer", "none", *site)
    assert (budget(""), budget("max_fp = 0.02")) == (0.002, 0.02)
    samples.write_folder(tmp_path / "ham", map(samples.ham, range(200, 210)))
    assert "Promoted" in baleen("retrain", *site).out
    assert (budget(""), budget("max_fp = 0.02")) == (0.002, 0.02)


def test_the_daemon_takes_it_at_a_reload_and_keeps_its_reject_odds(tmp_path):
    dial_model(tmp_path / "m", reject_score=12.0)
    settings = 'action = "reject"\nledger.audit_share = 0\n'
    with Daemon(tmp_path / "m", settings) as daemon:

        def outcomes():
            with daemon.client() as client:
                found = [client.scan(scoring(score)) for score in (6, 11, 12)]
            return [one.action if one.reply else one.header("X-Spam") for one in found]

        assert outcomes() == ["Yes", "Yes", "reject"]
        daemon.reload(settings + "max_fp = 0.0002")
        assert outcomes() == ["No", "Yes", "reject"]
        assert daemon.metric("baleen_false_positive_budget") == 0.0002


def test_the_holdout_counts_passed_mail_too_and_train_says_when_it_is_over_budget(baleen, tmp_path):
    sources = samples.write_sources(tmp_path, 200, 200)
    passed = b"X-Baleen-Id: 1\nX-Spam-Status: No, score=4.5 required=5.0\n"
    samples.write_folder(tmp_path / "ham", (passed + samples.spam(n) for n in range(500, 504)))
    said = " ".join(baleen("train", *sources, "--out", tmp_path / "m").out.split())
    assert Model.load(tmp_path / "m").manifest.holdout.false_positives == 4
    assert "OVER THE BUDGET of 0.2%, by more than chance explains" in said

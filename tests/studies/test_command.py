"""`baleen reproduce` from end to end, on made-up data and with very short searches."""

import json
from dataclasses import replace

import numpy as np
import pytest
from joblib import parallel_config

from baleen_trainer.commands import reproduce
from baleen_trainer.studies import datasets
from baleen_trainer.studies.figures import MEASURES
from baleen_trainer.studies.papers import RECIPES, STUDIES
from baleen_trainer.studies.trials import Effort
from tests import samples
from tests.sources.stores import mbox, put, tar

TINY = Effort(
    seeds=1, folds=2, ceilings={"runs": 2, "generations": 1, "n_estimators": 5, "epochs": 1}
)


def table(columns):
    rng = np.random.default_rng(0)
    labels = np.arange(120) % 2
    rows = 1 + rng.poisson(1 + 3 * labels[:, None] * (np.arange(columns) < 25))
    return "\n".join(",".join(map(str, row)) for row in np.c_[rows, labels]).encode()


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Laid out as downloads are, rather than as indexes."""
    folder = tmp_path_factory.mktemp("data")
    ham, spam = ([make(n) for n in range(60)] for make in (samples.ham, samples.spam))
    put(folder / "uci/Spambase.csv", table(57))
    put(folder / "emails.csv", table(70))
    members = {f"enron6/ham/{n}.txt": raw for n, raw in enumerate(ham)}
    members |= {f"enron6/spam/{n}.txt": raw for n, raw in enumerate(spam)}
    put(folder / "enron6.tar", tar(members | {"enron6/Summary.txt": b"60 of each"}))
    put(folder / "spamassassin/2003_easy_ham.tar", tar({f"{n}": raw for n, raw in enumerate(ham)}))
    put(folder / "spamassassin/2005_spam_2.tar", tar({f"{n}": raw for n, raw in enumerate(spam)}))
    put(folder / "phishing/2005.mbox", mbox(*ham[:30]))
    return folder


@pytest.fixture
def run(baleen, tmp_path, monkeypatch):
    monkeypatch.setattr(reproduce, "QUICK", TINY)
    monkeypatch.setattr(reproduce, "FULL", replace(TINY, folds=None))
    with parallel_config(backend="sequential"):
        yield lambda *arguments: baleen("reproduce", *arguments, "--out", tmp_path)


def test_every_recipe_belongs_to_a_paper():
    assert sorted(name for study in STUDIES.values() for name in study.recipes) == sorted(RECIPES)


@pytest.mark.parametrize("paper", STUDIES)
def test_a_paper_is_run_under_both_protocols(run, data, tmp_path, paper):
    if paper == "iffo-srrnn":
        pytest.importorskip("torch")
    done = run(paper, "--data", data)
    assert done.status == 0, done.out + done.err
    assert all(word in done.out for word in (*MEASURES, "majority class", "paired t-test"))
    trials = json.loads((tmp_path / f"{paper}.json").read_text())["trials"]
    assert {trial["clean"] for trial in trials} == {False, True}
    assert (tmp_path / f"{paper}.html").read_text().count("<svg") >= len(trials)


def test_the_full_setting_runs_every_fold_and_the_stream(run, data, tmp_path):
    assert run("bde-svm", "--data", data, "--full").status == 0
    result = json.loads((tmp_path / "bde-svm.json").read_text())
    clean = result["trials"][1]
    assert (clean["splits"], clean["positive"], clean["positives"]) == (10, "spam", 60)
    assert clean["arms"][0]["measures"]["accuracy"]["mean"] > 0.9
    assert [stream["recipe"] for stream in result["stream"]] == ["bde-svm"]


def test_missing_data_is_named_with_where_to_get_it(run, tmp_path):
    done = run("--data", tmp_path)
    assert done.status == 2
    assert all(place in done.out for place in ("archive.ics.uci.edu", "kaggle.com", "enron-spam"))


def test_a_users_own_copy_replaces_a_stand_in(data, tmp_path):
    assert "stand-in" in datasets.spam_and_phishing(data).name
    put(tmp_path / "spam-phishing/spam/all", mbox(*map(samples.spam, range(40))))
    put(tmp_path / "spam-phishing/phishing/not-spam", mbox(*map(samples.ham, range(25))))
    own = datasets.spam_and_phishing(tmp_path)
    assert (own.name, own.positive, own.labels.sum()) == ("spam against phishing", "phishing", 25)

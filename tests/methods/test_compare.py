"""`baleen compare` judges recipes as `baleen train` would, all on the same mail."""

import json
import sys

import numpy as np
import pytest

from baleen_core.model.model import Model
from baleen_trainer.commands import compare
from baleen_trainer.recipes.catalogue import RECIPES

pytestmark = pytest.mark.usefixtures("short_searches")


def results(run):
    assert run.status == 0, run.err
    return {result["recipe"]: result for result in map(json.loads, run.out.splitlines())}


def test_each_recipe_gets_the_model_that_train_would_give(baleen, sources, tmp_path, monkeypatch):
    names, models = ["keyword-forest", "default", "bde-svm"], {}
    monkeypatch.setattr(
        compare, "_scoring_cost", lambda model, _: models.update({model.manifest.recipe: model})
    )
    options = [*sources, "--seed", 3, "--max-fp", "1%"]
    found = results(baleen("compare", *options, "--json", "--recipe", *names))
    for name in names:
        baleen("train", *options, "--recipe", name, "--out", tmp_path / name)
        manifest = Model.load(tmp_path / name).manifest
        assert models[name].manifest.columns == manifest.columns
        assert models[name].manifest.threshold == pytest.approx(manifest.threshold)
        assert found[name]["columns"] == len(manifest.columns)
        assert found[name]["caught"] == manifest.holdout.caught
        assert (found[name]["ham"], found[name]["spam"]) == (20, 16)


def test_all_recipes_that_can_be_trained_are_compared_best_first(baleen, sources, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    run = baleen("compare", *sources)
    assert "Left out iffo-srrnn" in run.err
    assert "20 ham and 16 spam" in run.out
    rows = [line.split() for line in run.out.partition("CPU/message\n")[2].splitlines()]
    assert {row[0] for row in rows} == set(RECIPES) - {"iffo-srrnn"}
    errors = [float(row[2].rstrip("%")) for row in rows]
    assert errors == sorted(errors)
    assert all(float(row[-2]) > 0 for row in rows)


def test_a_recipe_that_was_asked_for_is_never_left_out(baleen, sources, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    run = baleen("compare", *sources, "--recipe", "default", "iffo-srrnn")
    assert (run.status, run.out) == (2, "")
    assert 'pip install ".[srrnn]"' in run.err


def test_recipes_can_be_compared_on_a_table(baleen, tmp_path):
    rows = np.random.default_rng(0).normal(size=(200, 4))
    cells = np.c_[rows, rows[:, 1] > 0]
    np.savetxt(tmp_path / "table.csv", cells, "%g", ",", header="a,b,c,d,spam", comments="")
    command = ["compare", "--table", tmp_path / "table.csv", "--recipe"]
    found = results(baleen(*command, "bde-svm", "abc-forest", "--json"))
    assert [result["ranking_error"] < 0.05 for result in found.values()] == [True, True]
    assert found["bde-svm"]["cpu_seconds_per_message"] is None
    assert "which a table doesn't have" in baleen(*command, "iffo-srrnn").err


def test_one_class_alone_or_no_mail_is_a_clear_error(baleen, sources, tmp_path):
    for options, message in ((sources[:2], "100 ham and 0 spam"), (["--ham", tmp_path], "no mail")):
        run = baleen("compare", *options, "--recipe", "bde-svm")
        assert run.status == 2
        assert message in run.err

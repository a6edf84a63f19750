"""Every recipe, trained on raw mail, is served with numpy alone."""

import json
import subprocess
import sys

import numpy as np
import pytest

from baleen_core.columns.analysis import Analysis
from baleen_core.message import parse
from baleen_core.model.manifest import SPAM_SCORE
from baleen_core.model.model import Model
from baleen_trainer.classifiers import decisions, export
from baleen_trainer.folds import BLOCKS
from baleen_trainer.learning import fitting
from baleen_trainer.measures import ranking_error
from baleen_trainer.recipes.papers import PAPER_RECIPES
from tests import samples

NAMES = [recipe.name for recipe in PAPER_RECIPES]
UNSEEN = [*map(samples.ham, range(1000, 1020)), *map(samples.spam, range(1000, 1020)), b""]

# Unpickling anything but plain data has to look up a class, which is an audited event.
SCORE_WITH_NUMPY_ALONE = """
import json, pathlib, sys
sys.modules.update(dict.fromkeys(["sklearn", "scipy", "torch", "joblib", "baleen_trainer"]))
def refuse_pickles(event, details):
    assert event != "pickle.find_class", details
sys.addaudithook(refuse_pickles)
from baleen_core.message import parse
from baleen_core.model.model import Model
model = Model.load(sys.argv[1])
paths = sorted(pathlib.Path(sys.argv[2]).iterdir())
print(json.dumps([model.score(parse(path.read_bytes())) for path in paths]))
"""


def test_the_recipes_have_their_documented_names():
    assert NAMES == [
        "woa-rotation-forest",
        "bde-svm",
        "goa-mlp",
        "keyword-forest",
        "abc-forest",
        "aco-forest",
        "pso-forest",
        "iffo-srrnn",
    ]


@pytest.mark.parametrize(
    "parts",
    [
        *(f"--recipe {name}" for name in NAMES),
        "--recipe bde-svm --groups structure,evidence --optimizer goa --classifier logistic",
    ],
)
def test_a_served_model_gives_the_trained_estimators_scores(
    parts, sources, short_searches, baleen, monkeypatch, tmp_path
):
    if "srrnn" in parts:
        pytest.importorskip("torch")
    fitted, path = [], tmp_path / "recipe.model"
    monkeypatch.setattr(fitting, "export", lambda e: fitted.append(e) or export(e))
    assert baleen("train", *sources, *parts.split(), "--out", path).status == 0

    unseen = samples.write_folder(tmp_path / "unseen", UNSEEN)
    command = [sys.executable, "-c", SCORE_WITH_NUMPY_ALONE, path, unseen]
    served = json.loads(subprocess.check_output(command))

    model = Model.load(path)
    rows = np.array([model.row(Analysis(parse(raw))) for raw in UNSEEN])
    whole = fitted[-1 - BLOCKS]  # After it comes one fit without each block.
    above = decisions(whole, rows) - model.manifest.threshold
    trained = SPAM_SCORE + model.manifest.slope * above
    assert served == pytest.approx(trained, abs=1e-9)
    assert ranking_error([False] * 20 + [True] * 20, served[:40]) < 0.15

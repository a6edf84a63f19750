"""Every recipe, trained on raw mail, is served with numpy alone, and through a real Postfix.

BALEEN_VENVS names further installations to try, such as those of other Pythons, parted by colons.
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from baleen_core.columns.analysis import Analysis
from baleen_core.message import parse
from baleen_core.model.manifest import SPAM_SCORE
from baleen_core.model.model import Model
from baleen_trainer.classifiers import decisions, export
from baleen_trainer.cli import main
from baleen_trainer.folds import BLOCKS
from baleen_trainer.learning import fitting
from baleen_trainer.measures import ranking_error
from baleen_trainer.recipes.catalogue import RECIPES
from baleen_trainer.recipes.papers import PAPER_RECIPES
from rigs.daemon import PROGRAM, Daemon
from rigs.shipped import shipped_postfix
from rigs.unbound import Unbound, txt
from tests import samples
from tests.feedback.scene import open_folder
from tests.milter.driving import values

NAMES = [recipe.name for recipe in PAPER_RECIPES]
UNSEEN = [*map(samples.ham, range(1000, 1020)), *map(samples.spam, range(1000, 1020)), b""]
MIXED = "bde-svm --groups structure,evidence --optimizer goa --classifier logistic"

VENVS = filter(None, os.environ.get("BALEEN_VENVS", "").split(os.pathsep))
PROGRAMS = [PROGRAM, *(Path(venv).absolute() / "bin/baleen-milter" for venv in VENVS)]
# With fewer, libmilter might keep each connection in one thread.
CONNECTIONS = 8
MAIL = [make(number) for number in range(1000, 1020) for make in (samples.ham, samples.spam)]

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


@pytest.fixture(scope="module")
def resolver():
    with Unbound([txt("example.org", "v=spf1 +all")]) as unbound:
        yield unbound


@pytest.fixture(scope="module")
def socket_path():
    with open_folder() as folder:
        yield folder / "milter.sock"


@pytest.fixture(scope="module")
def postfix(socket_path):
    with shipped_postfix([f"unix:{socket_path}"]) as server:
        yield server


@pytest.fixture(scope="module", params=[*RECIPES, MIXED])
def trained(request, sources, short_searches, tmp_path_factory):
    """The model's `path`, and the scikit-learn `estimators` that were exported on the way."""
    if request.param == "iffo-srrnn":
        pytest.importorskip("torch")
    fitted, path = [], tmp_path_factory.mktemp("recipe") / f"{request.param.split()[0]}.model"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fitting, "export", lambda e: fitted.append(e) or export(e))
        assert (
            main(["train", *sources, "--recipe", *request.param.split(), "--out", str(path)]) == 0
        )
    return SimpleNamespace(path=path, estimators=fitted)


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


def test_a_served_model_gives_the_trained_estimators_scores(trained, tmp_path):
    unseen = samples.write_folder(tmp_path / "unseen", UNSEEN)
    command = [sys.executable, "-c", SCORE_WITH_NUMPY_ALONE, trained.path, unseen]
    served = json.loads(subprocess.check_output(command))
    assert ranking_error([False] * 20 + [True] * 20, served[:40]) < 0.15
    if trained.path.stem == "default":  # It learns its served form directly.
        return

    model = Model.load(trained.path)
    rows = np.array([model.row(Analysis(parse(raw))) for raw in UNSEEN])
    whole = trained.estimators[-1 - BLOCKS]  # After it comes one fit without each block.
    above = decisions(whole, rows) - model.manifest.threshold
    assert served == pytest.approx(SPAM_SCORE + model.manifest.slope * above, abs=1e-9)


def test_every_message_gets_a_verdict(trained, resolver, socket_path, postfix):
    model = trained.path

    def send(raw):
        return postfix.send(raw, address="203.0.113.9").code

    for program in PROGRAMS:
        with (
            Daemon(model, dns=resolver.port, socket_path=socket_path, program=program) as daemon,
            ThreadPoolExecutor(CONNECTIONS) as pool,
        ):
            assert set(pool.map(send, MAIL)) == {250}
            statuses = [" ".join(values(postfix.take(), "X-Spam-Status")) for _ in MAIL]
            verdicts = sum(f"model={Model.load(model).manifest.id}" in one for one in statuses)
            print(f"{program}: {model.stem}: {verdicts} verdicts in {len(MAIL)} messages")
            assert verdicts == len(MAIL), daemon.log()
            assert daemon.metric("baleen_errors_total") == 0


def test_training_uses_nothing_that_is_deprecated(sources, tmp_path):
    # Newer Pythons get newer libraries.
    environment = {**os.environ, "PYTHONWARNINGS": "error::FutureWarning"}
    for program in PROGRAMS:
        command = [program.with_name("baleen"), "train", *sources, "--out", tmp_path / "model"]
        subprocess.run(command, env=environment, check=True)

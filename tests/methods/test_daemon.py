"""The daemon gives every message a verdict with every recipe's model, through a real Postfix.

BALEEN_VENVS names further installations to try, such as those of other Pythons, parted by colons.
"""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from baleen_core.model.model import Model
from baleen_trainer.recipes.catalogue import RECIPES
from rigs.daemon import PROGRAM, Daemon
from rigs.shipped import shipped_postfix
from rigs.unbound import Unbound, txt
from tests import samples
from tests.feedback.scene import open_folder
from tests.milter.driving import values

VENVS = filter(None, os.environ.get("BALEEN_VENVS", "").split(os.pathsep))
PROGRAMS = [PROGRAM, *(Path(venv).absolute() / "bin/baleen-milter" for venv in VENVS)]
# With fewer, libmilter might keep each connection in one thread.
CONNECTIONS = 8
MAIL = [make(number) for number in range(1000, 1020) for make in (samples.ham, samples.spam)]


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


@pytest.fixture(params=RECIPES)
def model(request, sources, short_searches, baleen, tmp_path):
    if request.param == "iffo-srrnn":
        pytest.importorskip("torch")
    path = tmp_path / f"{request.param}.model"
    assert baleen("train", *sources, "--recipe", request.param, "--out", path).status == 0
    return path


def test_every_message_gets_a_verdict(model, resolver, socket_path, postfix):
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

"""Both programs work once installed outside the checkout, with only their declared dependencies."""

import importlib.metadata
import json
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from rigs.daemon import Daemon

CHECKOUT = Path(__file__).parents[2]
SAMPLE = CHECKOUT / "demo/mail/1-colleague.eml"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def declared_dependencies():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    waiting, found = list(project["dependencies"]), {}
    while waiting:
        requirement = Requirement(waiting.pop())
        name = canonicalize_name(requirement.name)
        applies = not requirement.marker or requirement.marker.evaluate({"extra": ""})
        if applies and name not in found:
            found[name] = importlib.metadata.distribution(name)
            waiting += found[name].requires or []
    return found.values()


def bare_environment(folder):
    """A virtual environment that borrows the dependencies, so that no network is needed."""
    venv.create(folder, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    for distribution in declared_dependencies():
        for name in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            if not (site / name).exists():
                (site / name).symlink_to(distribution.locate_file(name))


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, tmp_path_factory):
    if request.param == "git" and not (CHECKOUT / ".git").exists():
        pytest.skip("this is not a git checkout")
    source = f"git+{CHECKOUT.as_uri()}" if request.param == "git" else CHECKOUT
    folder = tmp_path_factory.mktemp(request.param)
    bare_environment(folder / "venv")
    pip = (sys.executable, "-m", "pip")
    run(*pip, "wheel", "--no-deps", "--no-build-isolation", "--no-index", "-w", folder, source)
    (wheel,) = folder.glob("*.whl")
    run(*pip, "--python", folder / "venv/bin/python", "install", "--no-index", wheel)
    return folder / "venv"


@pytest.fixture(autouse=True)
def away_from_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)


def test_the_starter_comes_from_the_installation(installed):
    code = "from baleen_core.model.model import STARTER; print(STARTER)"
    starter = Path(run(installed / "bin/python", "-c", code).strip())
    assert starter.is_relative_to(installed)
    assert starter.is_file()


def test_setup_has_the_dovecot_files(installed):
    (shipped,) = installed.glob("lib/*/site-packages/baleen_trainer/admin/setup/shipped")
    conf = CHECKOUT / "conf/dovecot"
    for path in filter(Path.is_file, conf.rglob("*")):
        assert (shipped / path.relative_to(conf)).read_bytes() == path.read_bytes()


def test_both_programs_give_the_same_verdict_without_a_model(installed):
    checked = json.loads(run(installed / "bin/baleen", "check", "--json", SAMPLE))
    with Daemon(program=installed / "bin/baleen-milter") as daemon, daemon.client() as client:
        outcome = client.scan(SAMPLE.read_bytes())
    assert checked["verdict"] == "ham"
    assert outcome.header("X-Spam") == "No"

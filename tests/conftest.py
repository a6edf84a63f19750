"""Fixtures that all tests share."""

import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from baleen_trainer.cli import main
from rigs import Unavailable
from tests import samples

os.environ["OPENBLAS_NUM_THREADS"] = "1"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """A test whose server can't run on this machine is skipped, with the reason."""
    try:
        return (yield)
    except Unavailable as error:
        pytest.skip(str(error))


pytest_runtest_setup = pytest_runtest_call


@pytest.fixture(scope="session")
def corpora():
    if not os.environ.get("BALEEN_CORPORA"):
        pytest.skip("BALEEN_CORPORA doesn't name a folder of corpora")
    return Path(os.environ["BALEEN_CORPORA"])


@pytest.fixture(scope="session")
def site_model(tmp_path_factory):
    """The path of a default model, trained on `samples`."""
    folder = tmp_path_factory.mktemp("site-model")
    assert main(["train", *samples.write_sources(folder), "--out", str(folder / "site.model")]) == 0
    return folder / "site.model"


@pytest.fixture
def baleen(capsys):
    """Run the command in this process, and give its `status`, `out` and `err`."""

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run

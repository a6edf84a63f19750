import pytest

from rigs.daemon import Daemon
from tests.milter.dial import dial_model


@pytest.fixture(scope="session")
def dial(tmp_path_factory):
    path = tmp_path_factory.mktemp("dial") / "dial.model"
    dial_model(path)
    return path


@pytest.fixture(scope="module")
def shared_daemon(dial):
    with Daemon(dial) as daemon:
        yield daemon


@pytest.fixture
def daemon(shared_daemon):
    """A daemon that a module's tests share. Its settings are empty, but its counters run on."""
    if shared_daemon.config.read_text():
        shared_daemon.reload("")
    return shared_daemon

import pytest

from rigs.postgresql import PostgreSQL
from tests.feedback.scene import Scene, open_folder


@pytest.fixture(scope="session")
def postgresql():
    pytest.importorskip("psycopg")
    with PostgreSQL() as server:
        yield server


@pytest.fixture
def scene(tmp_path):
    return Scene(tmp_path)


@pytest.fixture(params=["sqlite", "postgresql"])
def either(request, tmp_path):
    """A scene on each kind of database."""
    shared = request.param == "postgresql"
    return Scene(
        tmp_path, request.getfixturevalue("postgresql").empty_database() if shared else None
    )


@pytest.fixture
def open_path():
    with open_folder() as folder:
        yield folder

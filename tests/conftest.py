"""One real Neo4j for the whole session, wiped before each test that uses it."""

import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from kgtool.cli import main
from kgtool.workspace import Workspace

# The tests start Java dozens of times for small graphs. This halves the processor time of a start.
QUICK_JAVA = "-XX:TieredStopAtLevel=1"


@pytest.fixture(scope="session", autouse=True)
def _own_environment(tmp_path_factory):
    """No test may reach the developer's own server or workspace."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("NEO4J_", "KGTOOL_"))]:
            patch.delenv(name)
        patch.setenv("JAVA_TOOL_OPTIONS", QUICK_JAVA)
        patch.setenv("KGTOOL_HOME", str(tmp_path_factory.mktemp("default-home")))
        yield


@pytest.fixture(scope="session")
def shared_data():
    path = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not path.is_dir():
        pytest.skip("the real sample data is not here")
    return path


@pytest.fixture(scope="session")
def server_home(tmp_path_factory):
    """The workspace of the session's server, as the last test left it."""
    from kgtool.database import stop_database

    workspace = Workspace(tmp_path_factory.mktemp("home").resolve(), isolated=True)
    yield workspace
    stop_database(workspace)


@pytest.fixture
def home(server_home):
    """An isolated workspace with an empty graph, and no exports or runs."""
    from tests.graphs import wipe

    wipe(server_home)
    return server_home


@pytest.fixture
def db(home):
    from kgtool.database import connect

    with connect(home) as database:
        yield database


@pytest.fixture
def kgtool(home):
    """Run the command line in this process, on ``home``: ``kgtool("load", "umls", path)``."""

    def run(*arguments, input=None):
        words = ["--home", str(home.root), *map(str, arguments)]
        return CliRunner().invoke(main, words, input=input, catch_exceptions=False)

    return run

"""Dumps and restores. Each restarts the server, so the tests share one dump."""

import pytest

from kgtool.database import dump_database, query, restore_database
from kgtool.errors import KgtoolError
from tests.failures import child
from tests.graphs import snapshot, wipe


@pytest.fixture(scope="module")
def dumped(server_home, tmp_path_factory):
    """A dump and its graph. The first try at it is killed, and must leave no file."""
    wipe(server_home)
    query("CREATE (:Mine {text: 'kept'})-[:TO]->(:Mine)", home=server_home)
    graph = snapshot(server_home)
    dump = tmp_path_factory.mktemp("dump") / "graph.dump"
    killed = child.start(server_home, "db", "dump", dump)
    child.kill_during_admin(server_home)
    assert killed().code == -9 and not dump.exists()
    assert child.run(server_home, "db", "dump", dump).code == 0
    assert list(dump.parent.iterdir()) == [dump] and snapshot(server_home) == graph
    return dump, graph


def test_what_would_lose_data_is_refused(dumped, home, tmp_path):
    dump, _ = dumped
    query("CREATE (:Later)-[:TO]->(:Later)", home=home)
    later = snapshot(home)
    with pytest.raises(KgtoolError, match="exists"):
        dump_database(dump, home=home)
    with pytest.raises(KgtoolError, match=r"2 nodes and 1 edges.*--replace"):
        restore_database(dump, home=home)
    (tmp_path / "cut.dump").write_bytes(dump.read_bytes()[:-200])
    with pytest.raises(KgtoolError, match="database load"):
        restore_database(tmp_path / "cut.dump", replace=True, home=home)
    assert snapshot(home) == later


def test_a_restore_that_is_killed_or_too_new_keeps_the_graph_and_a_whole_one_replaces_it(
    dumped, home, monkeypatch
):
    dump, graph = dumped
    query("CREATE (:Later)", home=home)
    later = snapshot(home)
    without_data = "rename .*/staging/data$"
    ended = child.run(home, "db", "restore", dump, "--replace", fault=child.kill, at=without_data)
    assert ended.code == -9 and snapshot(home) == later

    # Now the loaded graph is of an older format than the dump.
    query("MATCH (marker:Kgtool) SET marker.format = 0", home=home)
    with monkeypatch.context() as patch:
        patch.setattr("kgtool.database.connection.FORMAT", 0)
        with pytest.raises(KgtoolError, match="has format 1"):
            restore_database(dump, replace=True, home=home)
    query("MATCH (marker:Kgtool) SET marker.format = 1", home=home)
    assert snapshot(home) == later

    assert "in place of 1 nodes" in str(restore_database(dump, replace=True, home=home))
    assert snapshot(home) == graph

"""Servers that are shared or moved, and machines that are very large or small."""

import shutil

import psutil
import pytest

import kgtool
from kgtool.database.server import PrivateServer
from kgtool.errors import KgtoolError
from kgtool.workspace import Workspace
from tests.failures import child
from tests.files import small_release, write_mimic3


def test_a_second_workspace_cannot_write_while_the_first_does(db, tmp_path, monkeypatch):
    monkeypatch.setenv("NEO4J_URI", db.address.uri)
    monkeypatch.setenv("NEO4J_PASSWORD", db.address.password)
    files = write_mimic3(tmp_path / "files")
    with db.exclusive():
        with pytest.raises(KgtoolError, match="Another kgtool command is using the graph at"):
            kgtool.load_mimic(files, home=tmp_path / "other")
        assert kgtool.status(tmp_path / "other").graph["patients"] == 0
    assert kgtool.load_mimic(files, home=tmp_path / "other").graph["Patient"] == 1


def test_a_server_that_runs_out_of_sight_is_left_alone(home, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KgtoolError, match="on another machine"):
        patch.setattr(PrivateServer, "process", lambda self: None)
        kgtool.status(home)
    assert kgtool.status(home).database


def test_the_importers_threads_are_bounded(home, tmp_path, monkeypatch):
    """One a core exhausts its heap on 256 cores, but only past 500 MB: too much for a test."""

    def stop(folder, *arguments):
        raise KgtoolError(" ".join(arguments))

    monkeypatch.setattr("kgtool.loading.importer.run_admin", stop)
    with pytest.raises(KgtoolError, match=r" --threads=[1-4] "):
        kgtool.load_umls(small_release(tmp_path), method="importer", home=home)


def test_first_starts_share_a_server_that_is_found_after_a_move_and_fits_the_memory(
    tmp_path, monkeypatch
):
    """One server serves all three, since each start takes seconds."""
    first, renamed, copied = (Workspace(tmp_path / name, isolated=True) for name in "abc")
    monkeypatch.setattr("kgtool.memory.memory_limit", lambda: 3 * 2**30)
    started = []
    try:
        ends = [wait() for wait in [child.start(first, "query", "CREATE (:Mine)") for _ in "ab"]]
        started.append(PrivateServer(first).process())
        assert [ended.code for ended in ends] == [0, 0]
        assert sum("Starting" in ended.errors for ended in ends) == 1

        first.root.rename(renamed.root)
        assert kgtool.database_status(renamed).running
        assert not kgtool.database_status(first).running
        assert kgtool.query("MATCH (m:Mine) RETURN count(m) AS n", home=renamed) == [{"n": 2}]
        started.append(PrivateServer(renamed).process())
        assert "-Xmx768m" in started[1].cmdline()
        assert "pagecache.size=512m" in (renamed.root / "neo4j/conf/neo4j.conf").read_text()

        shutil.copytree(renamed.root, copied.root)  # as a move to another disk begins
        assert not kgtool.database_status(copied).running
        shutil.rmtree(renamed.root)
        kgtool.stop_database(copied)
        assert not psutil.wait_procs(started, timeout=5)[1]
        assert not first.root.exists() and not renamed.root.exists()
    finally:
        for process in filter(psutil.Process.is_running, started):
            process.kill()

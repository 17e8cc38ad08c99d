"""The server dies, space runs out, or another command is in the way."""

import json

import pytest

from kgtool.database.server import PrivateServer
from kgtool.demo.generate import write_mimic, write_umls
from kgtool.errors import KgtoolError
from kgtool.export.command import export_graph
from kgtool.loading import load_mimic, load_umls
from kgtool.notes import extract
from tests.failures import child
from tests.graphs import snapshot, wipe


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    return write_umls(folder / "umls", concepts=500), write_mimic(folder / "mimic", patients=60)


@pytest.fixture(scope="module")
def unbroken(server_home, files):
    """The graph after each of the three commands, and how many steps each takes."""
    wipe(server_home)
    course = [("load", "umls", files[0]), ("load", "mimic", files[1]), ("extract",)]
    return [(w, len(child.run(server_home, *w).steps), snapshot(server_home)) for w in course]


def test_a_server_killed_under_a_command_loses_nothing_even_with_a_garbled_log(unbroken, home):
    load_umls(unbroken[0][0][2], home=home)
    load_mimic(unbroken[1][0][2], home=home)
    words, steps, graph = unbroken[2]
    ended = child.run(home, *words, fault=child.kill_server, at=steps * 2 // 3)
    assert "Run the command again" in ended.message
    # As a full disk would have left it.
    logs = PrivateServer(home).data.glob("transactions/neo4j/neostore.transaction.db.*")
    log = max(logs, key=lambda file: int(file.suffix[1:]))
    log.write_bytes(log.read_bytes() + bytes(range(5, 250)))
    ended = child.run(home, *words)
    assert ended.code == 0 and "unreadable end of its log" in ended.errors
    assert snapshot(home) == graph


def test_a_server_out_of_space_says_so_and_recovers(unbroken, home):
    (umls, _, _), (mimic, steps, graph), _ = unbroken
    child.run(home, *umls)
    ended = child.run(home, *mimic, fault=child.fill_the_servers_disk, at=steps // 2)
    assert "space" in ended.message
    with pytest.raises(KgtoolError, match="unfinished"):
        export_graph("icd-atc-co", home=home)
    assert child.run(home, *mimic).code == 0
    assert snapshot(home) == graph


def test_a_command_out_of_space_says_so_and_changes_nothing(home, files, tmp_path):
    def refused(*words, **fault):
        before = snapshot(home)
        assert "space" in child.run(home, *words, **fault).message
        assert snapshot(home) == before
        assert not [
            *home.root.glob("*/staging/*"),
            *home.root.glob("exports/*"),
            *tmp_path.iterdir(),
        ]

    refused("load", "umls", files[0], largest_file=20_000)
    refused("load", "umls", files[0], "--method", "importer", largest_file=400_000)
    load_umls(files[0], home=home), load_mimic(files[1], home=home)
    refused("extract", largest_file=5_000)
    refused("export", "--graph", "icd-atc-co", largest_file=30_000)
    dump = "db", "dump", tmp_path / "graph.dump"
    refused(*dump, fault=child.fill_the_commands_disk, at="open .*/run/arguments")
    assert extract(home=home).notes and export_graph("icd-atc-co", home=home).path.exists()


def test_of_two_loads_at_once_one_is_told_to_wait(unbroken, home):
    words, _, graph = unbroken[0]
    ends = [wait() for wait in [child.start(home, *words) for _ in range(2)]]
    first, second = sorted(ends, key=lambda ended: ended.code)
    assert first.code == 0 and "Another kgtool command" in second.message
    assert snapshot(home) == graph


def test_a_wrong_password_is_named_and_not_shown(kgtool, home):
    file = PrivateServer(home).password_file
    password = file.read_text()
    file.write_text("mistyped")
    try:
        errors = kgtool("status").stderr
    finally:
        file.write_text(password)
    assert f"Check the password in the file {file}" in errors and "mistyped" not in errors
    assert json.loads(kgtool("status", "--json").stdout)["loads"] == {}

import json
import subprocess
import sys
from datetime import datetime

import numpy as np
import pytest

from kgtool.database import connect, has_database
from kgtool.errors import KgtoolError
from kgtool.workspace import Workspace


def test_tensors_are_stored_as_floats_and_nan_is_refused_by_name(db):
    import torch

    text = "UNWIND $rows AS row CREATE (:Score {value: row.score})"
    db.write_batches(text, ({"score": s} for s in (torch.tensor(0.5), np.float32(0.25))), size=1)
    with pytest.raises(KgtoolError, match="`score` is nan"):
        db.write_batches(text, [{"score": torch.tensor(float("nan"))}])
    stored = db.read("MATCH (s:Score) RETURN s.value AS value ORDER BY value")
    assert stored == [{"value": 0.25}, {"value": 0.5}]


def test_reading_gives_python_values_and_cannot_write(db):
    moment = datetime(2150, 1, 2, 3, 4)
    assert db.read("RETURN [$text] AS times", text=moment) == [{"times": [moment]}]
    with pytest.raises(KgtoolError, match="read access"):
        db.read("CREATE ()")


def test_query_prints_json_or_one_line(kgtool):
    text = """CREATE path = (a:Mine {at: localdatetime('2150-01-02T03:04')})-[:TO]->()
        RETURN a, path, 0.0 / 0.0 AS nan, duration('P1D') AS day"""
    node = {"at": "2150-01-02T03:04:00"}
    expected = [{"a": node, "path": [node, "TO", {}], "nan": "nan", "day": "P1D"}]
    assert json.loads(kgtool("query", text, "--json").stdout) == expected
    assert kgtool("query", "MATCH (m:Mine) RETURN count(m) AS n").stdout.split() == ["n", "1"]
    failed = kgtool("query", "MATCH (n RETURN n")
    assert (failed.exit_code, len(failed.stderr.splitlines())) == (1, 1)


def test_a_second_writer_is_told_to_wait(db, home):
    command = [sys.executable, "-c", "from kgtool.cli import main; main()", "db", "stop"]
    with db.exclusive(), db.exclusive():
        other = subprocess.run([*command, "--home", home.root], capture_output=True, text=True)
    assert "Another kgtool command" in other.stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("SET k.format = 99", "has format 99"),
        ("DELETE k CREATE (:Patient)", "Patient nodes that kgtool did not make"),
    ],
)
def test_a_newer_or_foreign_graph_is_refused(db, home, change, message):
    db.write(f"MATCH (k:Kgtool) {change}")
    try:
        with pytest.raises(KgtoolError, match=message), connect(home):
            pass
    finally:
        db.write("MATCH (n) DELETE n")


def test_the_environment_selects_the_users_own_server(db, tmp_path, monkeypatch):
    monkeypatch.setenv("NEO4J_URI", db.address.uri)
    monkeypatch.setenv("NEO4J_PASSWORD", db.address.password)
    with connect(tmp_path) as own:
        assert own.server is None
        assert own.read("MATCH (k:Kgtool) RETURN k.format AS format") == [{"format": 1}]
    assert has_database(tmp_path)
    assert not has_database(Workspace(tmp_path, isolated=True))
    monkeypatch.setenv("NEO4J_PASSWORD", "mistyped")
    with (
        pytest.raises(KgtoolError, match="Check the password in NEO4J_PASSWORD"),
        connect(tmp_path),
    ):
        pass


def test_nothing_is_started_unasked(tmp_path):
    with pytest.raises(KgtoolError, match="db start"), connect(tmp_path, start=False):
        pass
    assert not any(tmp_path.iterdir())

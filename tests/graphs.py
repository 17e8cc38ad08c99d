"""Emptying and comparing whole graphs."""

import json
import shutil

from kgtool.database import connect
from kgtool.workspace import INTERNAL


def wipe(home):
    with connect(home) as db:
        db.run("MATCH ()-[r]->() CALL (r) { DELETE r } IN TRANSACTIONS OF 50000 ROWS")
        db.run("MATCH (n:!Kgtool) CALL (n) { DELETE n } IN TRANSACTIONS OF 50000 ROWS")
        for row in db.run("SHOW INDEXES YIELD name, type WHERE type IN ['VECTOR', 'FULLTEXT']"):
            db.run(f"DROP INDEX {row['name']}")
    for path in home.root.iterdir():
        if path.name not in ("neo4j", INTERNAL):
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def snapshot(home):
    """Every node and edge with its properties, as sorted lines that leave out internal ids."""
    key = "[labels({0}), {0}.dataset, {0}.id, {0}.system, {0}.code, {0}.cui]".format
    nodes = "MATCH (n) RETURN labels(n), properties(n)"
    edges = f"MATCH (a)-[r]->(b) RETURN type(r), {key('a')}, {key('b')}, properties(r)"
    with connect(home) as db:
        rows = (row for text in (nodes, edges) for row in db.stream(text))
        return sorted(json.dumps(row, sort_keys=True, default=repr) for row in rows)

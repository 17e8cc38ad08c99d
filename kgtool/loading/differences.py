"""How what a load has stored differs from its files. Reading is much quicker than writing."""

from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from kgtool.cypher import statement
from kgtool.database import Database
from kgtool.loaders.staging import Staged
from kgtool.loading.columns import properties
from kgtool.loading.reading import BATCH, fetch
from kgtool.parallel import in_threads
from kgtool.ragged import Array, in_parts


@dataclass(frozen=True)
class Removal:
    """What a replacement takes out of the graph.

    ``counts`` is by label and type. ``predictions`` and the user's ``own_edges`` are on removed
    nodes: they stay, on placeholders.
    """

    counts: dict[str, int]
    predictions: int = 0
    own_edges: int = 0

    def __str__(self) -> str:
        listed = ", ".join(f"{count:,} {name}" for name, count in self.counts.items())
        attached = {"predictions": self.predictions, "edges of your own": self.own_edges}
        kept = " and ".join(f"{count:,} {name}" for name, count in attached.items() if count)
        if not kept:
            return listed or "nothing"
        return f"{listed}; {kept} stay on Removed placeholders until those are loaded again"


class Stored:
    """An earlier load's nodes and edges, as the tables ``stored_<label>`` and ``stored_<type>``.

    Args:
        db: The graph.
        staged: The tables of the new load.
        nodes: The ids of the nodes to consider, by label. By default, all that the load made.
        with_concepts: Whether its edges between codes may have concepts as ends.
    """

    def __init__(
        self,
        db: Database,
        staged: Staged,
        nodes: dict[str, list[int]] | None = None,
        with_concepts: bool = False,
    ) -> None:
        self._db = db
        self._staged = staged
        self._nodes = nodes or {label: self._owned(label) for label in staged.nodes}
        if with_concepts:
            text = statement("load/related_concepts")
            self._nodes["Code"] += db.collected(text, source=staged.source)
        for label in staged.nodes:
            self._read_keys(label)
        for (tail, kind, _), table in staged.edges.items():
            tails = self._nodes[tail] if tail in self._nodes else self._owned(tail)
            self._read_edges(kind, properties(staged, table), tails)

    def surplus(self, label: str) -> list[int]:
        """The ids of the stored nodes with ``label`` that the staged tables lack."""
        return self._staged.column(f"SELECT id FROM {self._surplus(label)}")

    def removal(self) -> Removal:
        """Codes are shared between loads, and so are counted only through their edges."""
        staged = self._staged
        counts: dict[str, int] = {}
        nodes: list[int] = []
        for label in [label for label in staged.nodes if label != "Code"]:
            lost = staged.column(f"SELECT id FROM {self._surplus(label)} WHERE key IS NOT NULL")
            counts[label] = len(lost)
            nodes += [] if label == "Concept" else lost  # a concept with edges stays what it is
        for (tail, kind, head), table in staged.edges.items():
            keyed = f"""SELECT a.key AS tail, b.key AS head FROM stored_{kind} e
                JOIN stored_{tail} a ON a.id = e.tail LEFT JOIN stored_{head} b ON b.id = e.head"""
            counts[kind] = staged.size(f"({keyed}) ANTI JOIN {table} USING (tail, head)")
        is_prediction: dict[int, bool] = {}
        for part in in_parts(nodes, BATCH):
            is_prediction.update(self._db.collected(statement("load/attached"), nodes=part))
        predictions = sum(is_prediction.values())
        found = {name: count for name, count in counts.items() if count}
        return Removal(found, predictions, len(is_prediction) - predictions)

    def reconcile(self, kind: str, wanted: str) -> str:
        """Delete the stored edges of the type ``kind`` that ``wanted`` lacks, and any repeats.

        Returns a subquery of those rows of the table ``wanted`` that the graph lacks.
        """
        staged = self._staged
        if not staged.size(f"stored_{kind}"):
            return wanted
        names = ["tail", "head", *properties(staged, wanted)]
        columns = ", ".join(f'"{name}"' for name in names)
        staged.sql.execute(f"""CREATE OR REPLACE TABLE differing AS
            SELECT {columns}, count(id) AS copies, count(*) > copies AS wanted, min(id) AS first
            FROM (FROM stored_{kind} UNION ALL BY NAME FROM {wanted}) GROUP BY {columns}
            HAVING copies <> 1 OR NOT wanted""")
        same = " AND ".join(f's."{name}" IS NOT DISTINCT FROM d."{name}"' for name in names)
        unwanted = staged.sql.execute(f"""SELECT id FROM stored_{kind} s
            JOIN (FROM differing WHERE copies > 0) d ON {same}
            WHERE NOT wanted OR id <> first ORDER BY s.tail""").fetchnumpy()["id"]

        def drop(edges: Array) -> None:
            self._db.write(statement("load/drop_edges"), edges=edges, source=staged.source)

        parts = in_parts(np.asarray(unwanted), 10_000)
        list(in_threads(drop, tqdm(parts, f"Removing {kind}", disable=None, leave=False)))
        return f"(SELECT {columns} FROM differing WHERE copies = 0)"

    def _surplus(self, label: str) -> str:
        own = "contains(key, ':')" if label == "Code" else "true"  # and not a concept among them
        table = self._staged.nodes[label]
        return f"(FROM stored_{label} ANTI JOIN {table} USING (key) WHERE {own})"

    def _owned(self, label: str) -> list[int]:
        source = self._staged.source
        text = statement("load/owned_nodes", label=label)
        return self._db.collected(text, source=source, name=f"{source}_name")

    def _read_keys(self, label: str) -> None:
        fetch(
            self._staged,
            f"stored_{label}",
            {"id": "long", "key": "string"},
            lambda part: self._db.collected(statement("load/keys"), nodes=part),
            self._nodes.get(label, []),
        )

    def _read_edges(self, kind: str, kinds: dict[str, str], tails: list[int]) -> None:
        cells = "".join(
            f", toString(edge.{name})" if each == "localdatetime" else f", edge.{name}"
            for name, each in kinds.items()
        )
        text = statement("load/owned_edges", type=kind, properties=cells)
        fetch(
            self._staged,
            f"stored_{kind}",
            dict.fromkeys(["id", "tail", "head"], "long") | kinds,
            lambda part: self._db.collected(text, tails=part, source=self._staged.source),
            tails,
        )

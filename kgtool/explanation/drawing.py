"""An explanation as nodes of its own in the graph."""

from dataclasses import asdict, dataclass, field
from typing import Any

from kgtool.cypher import statement
from kgtool.data.graph import Graph
from kgtool.database import Database
from kgtool.database.browsing import BrowserLink, link_to
from kgtool.explanation.routes import Step
from kgtool.explanation.subgraph import Faithfulness
from kgtool.export.lab_levels import without_level
from kgtool.runs.publishing import write_metrics
from kgtool.runs.run import Run
from kgtool.stored import fingerprint

ROOT = 0  # the Explanation node; evidence is numbered from 1


@dataclass
class Drawing:
    nodes: list[dict[str, Any]] = field(default_factory=list)
    edges: list[dict[str, Any]] = field(default_factory=list)

    def node(self, kind: str, key: str, name: str, **facts: object) -> int:
        """Add a node, and return its number.

        Args:
            kind: The label that gives the colour.
            key: What the node stands for.
            name: Its caption.
            **facts: Further properties.
        """
        self.nodes.append(
            {"number": len(self.nodes) + 1, "kind": kind, "key": key, "name": name, **facts}
        )
        return len(self.nodes)

    def edge(self, tail: int, type_: str, head: int, name: str, **facts: object) -> None:
        """Add an edge of a ``type_`` from ``tail`` to ``head``, with its ``name`` and ``facts``."""
        self.edges.append(
            {"tail": tail, "type": type_, "head": head, "facts": {"name": name, **facts}}
        )

    def tie(self, step: Step, drawn: dict[str, int], name: str, **facts: object) -> None:
        """Add a ``step`` with this ``name`` and ``facts``, and those of its ends that are new.

        ``drawn`` has the number of each key so far, and gains theirs.
        """
        for key, title in (step.source, step.source_name), (step.target, step.target_name):
            if key not in drawn:
                drawn[key] = self.node("Neighbour", without_level(key), title)
        if drawn[step.source] != drawn[step.target]:  # a driver is both its code and its concept
            self.edge(drawn[step.source], "TIES", drawn[step.target], name, **facts)

    def write(
        self,
        db: Database,
        run: Run,
        dataset: str,
        subject: dict[str, Any],
        name: str,
        faithfulness: Faithfulness,
        **facts: object,
    ) -> tuple[str, BrowserLink]:
        """Store it in place of any earlier one on the same subject. Returns its id and link.

        Args:
            db: The graph.
            run: The one that is explained.
            dataset: That of any visits and notes.
            subject: What is explained, such as a visit and a label.
            name: The explanation's caption.
            faithfulness: The result of its check.
            **facts: Further properties.
        """
        about = run.manifest
        id_ = fingerprint([about["id"], subject])[:12]
        write_metrics(db, run)
        db.write(
            statement("explain/write"),
            id=id_,
            run=about["id"],
            dataset=dataset,
            facts={"name": name, **subject, **asdict(faithfulness), **facts},
            nodes=self.nodes,
            edges=self.edges,
        )
        return id_, link_to(db, statement("explain/show"), id=id_)


def steps_between(db: Database, graph: Graph, pairs: list[tuple[int, int]]) -> list[Step]:
    """Each of the ``pairs`` of the ``graph``'s nodes, as their relation in ``db`` reads."""
    keys = graph.nodes["key"]
    names = graph.nodes["name"]
    rows = db.read(
        statement("explain/relation_names"), pairs=[[keys[a], keys[b]] for a, b in pairs]
    )
    steps = []
    for pair, row in zip(pairs, rows, strict=True):
        relation, is_forward = row["relation"] or ("related", True)
        a, b = pair if is_forward else pair[::-1]
        steps.append(Step(keys[a], names[a], relation, keys[b], names[b]))
    return steps

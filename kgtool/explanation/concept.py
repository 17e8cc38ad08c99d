"""`kgtool explain concept`."""

import re
from dataclasses import dataclass
from difflib import get_close_matches

import pandas as pd

from kgtool.cypher import statement
from kgtool.data.graph import Graph
from kgtool.database import Database
from kgtool.database.browsing import BrowserLink
from kgtool.errors import KgtoolError
from kgtool.explanation.drawing import ROOT, Drawing, relation_names
from kgtool.explanation.subgraph import Faithfulness, explain_node
from kgtool.loading import current_cui
from kgtool.models.capabilities import EmbedsConcepts
from kgtool.runs.run import Run
from kgtool.runs.task_model import TaskModel
from kgtool.text_table import text_table


@dataclass(frozen=True)
class Tie:
    """An edge of the explanation, which reads from ``source`` to ``target``."""

    source: str
    source_name: str
    relation: str
    target: str
    target_name: str
    weight: float
    spread: float


@dataclass(frozen=True)
class ConceptExplanation:
    """The effects in ``faithfulness`` are shares of the change from removing every edge."""

    id: str
    concept: str
    name: str
    reach: int
    edges: list[Tie]
    faithfulness: Faithfulness
    link: BrowserLink

    def __str__(self) -> str:
        rows = [[e.source_name, e.relation, e.target_name, e.weight, e.spread] for e in self.edges]
        check = self.faithfulness
        return (
            f"{self.name} ({self.concept}) depends on {self.reach:,} nodes, most through these:\n\n"
            f"{text_table(['from', 'relation', 'to', 'weight', 'spread'], rows)}\n\n"
            f"Removing them moves its embedding {check.effect:.0%} as far as removing every edge. "
            f"As many at random: {check.random_effect:.0%}.\n{self.link}"
        )


def explain(
    db: Database,
    run: Run,
    model: TaskModel,
    concept: str,
    *,
    size: int,
    threshold: float,
    seed: int,
    seeds: int,
) -> ConceptExplanation:
    """Explain a ``concept`` in a ``model`` of a ``run``, and draw that in ``db``.

    ``size``, ``threshold``, ``seed`` and ``seeds`` are as in ``Explainer.concept``.
    """
    estimator = model.predictor.estimator
    if not (isinstance(estimator, EmbedsConcepts) and estimator.concept_embedding().depth):
        raise KgtoolError(f"{run.manifest['model']} has no GNN to explain. Give a --run of mmugl.")
    graph = model.model_graph.graph
    node = _find(db, graph, concept)
    keys = graph.nodes["key"]
    names = graph.nodes["name"]
    found = explain_node(
        estimator.concept_embedding(), node, size=size, threshold=threshold, seed=seed, seeds=seeds
    )
    edges = found.edges
    drawing = Drawing()
    numbers = {
        row: drawing.node("Focus" if row == node else "Neighbour", keys[row], names[row])
        for row in dict.fromkeys([node, *edges["far"]])
    }
    drawing.edge(numbers[node], "EXPLAINS", ROOT, "embedding")
    relations = relation_names(db, list(zip(keys[edges["far"]], keys[edges["near"]], strict=True)))
    ties = []
    for edge, (relation, forward) in zip(edges.to_dict("records"), relations, strict=True):
        a, b = (edge["far"], edge["near"]) if forward else (edge["near"], edge["far"])
        facts = {"weight": edge["weight"], "spread": edge["spread"]}
        ties.append(Tie(keys[a], names[a], relation, keys[b], names[b], **facts))
        drawing.edge(numbers[a], "TIES", numbers[b], f"{relation} {edge['weight']:.2f}", **facts)
    subject = {
        "concept": keys[node],
        "task": model.settings.task.name,
        "size": size,
        "threshold": threshold,
        "seed": seed,
        "seeds": seeds,
    }
    name = f"{len(numbers)} of {found.reach:,} nodes"
    dataset = run.manifest["export"]["dataset"]
    id_, link = drawing.write(
        db, run, dataset, subject, name, found.faithfulness, reach=found.reach
    )
    return ConceptExplanation(
        id_, keys[node], names[node], found.reach, ties, found.faithfulness, link
    )


def _find(db: Database, graph: Graph, wanted: str) -> int:
    """The node of a CUI, a code, a name or a synonym."""
    nodes = graph.nodes
    codes = graph.codes
    text = wanted.strip().lower()
    if re.fullmatch(r"c\d{7}", text) and text.upper() not in set(nodes["key"]):
        text = current_cui(db, text).lower()
    spellings = [codes["key"], codes["key"].str.partition(":")[2], codes["name"]]
    rows = set(nodes.index[_any_equals([nodes["key"], nodes["name"]], text)])
    rows = rows or set(codes["node"][_any_equals(spellings, text)])
    if not rows:
        found = db.stream(statement("explain/synonyms"), cuis=nodes["key"].tolist(), name=text)
        rows = set(nodes.index[nodes["key"].isin([cui for (cui,) in found])])
    if nodes["key"][sorted(rows)].nunique() == 1:  # it may be in the trees of two kinds
        return int(min(rows))
    if rows:
        raise KgtoolError(f"{wanted} could be {', '.join(nodes['key'][sorted(rows)])}. Give one.")
    close = get_close_matches(text, nodes["name"].str.lower().tolist(), n=3)
    hint = (
        f"Did you mean {' or '.join(close)}?"
        if close
        else "It holds what the patients' records use."
    )
    raise KgtoolError(f"This run's graph has no concept {wanted}. {hint}")


def _any_equals(columns: "list[pd.Series[str]]", text: str) -> "pd.Series[bool]":
    return pd.concat([column.str.lower() == text for column in columns], axis=1).any(axis=1)

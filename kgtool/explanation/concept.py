"""`kgtool explain concept`."""

import logging
import re
from dataclasses import dataclass
from difflib import get_close_matches

import pandas as pd

from kgtool.cypher import statement
from kgtool.data.graph import Graph
from kgtool.database import Database
from kgtool.database.browsing import BrowserLink
from kgtool.errors import KgtoolError
from kgtool.explanation.drawing import ROOT, Drawing, steps_between
from kgtool.explanation.routes import Route, Routes, Step
from kgtool.explanation.shared_vectors import Parts, parts_of_code, parts_of_concept
from kgtool.explanation.subgraph import Faithfulness, explain_node
from kgtool.loading import current_cui
from kgtool.models.capabilities import EmbedsConcepts
from kgtool.models.mmugl.model import pooling_of
from kgtool.models.mmugl.pooling import SetPooling
from kgtool.runs.run import Run
from kgtool.runs.task_model import TaskModel
from kgtool.text_table import text_table

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Tie(Step):
    """An edge of the explanation. Only a GNN's weights have a ``spread``, over its masks."""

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
    graph = model.model_graph.graph
    estimator = model.predictor.estimator
    concepts = estimator.concept_embedding() if isinstance(estimator, EmbedsConcepts) else None
    pooling = pooling_of(estimator)
    if concepts and concepts.depth:
        node = _find(db, graph, concept)
        found = explain_node(concepts, node, size=size, threshold=threshold, seed=seed, seeds=seeds)
        focus, reach, faithfulness = graph.nodes["key"][node], found.reach, found.faithfulness
        edges = found.edges
        steps = steps_between(db, graph, list(zip(edges["far"], edges["near"], strict=True)))
        facts = zip(steps, edges["weight"], edges["spread"], strict=True)
        ties = [Tie(**vars(step), weight=mean, spread=spread) for step, mean, spread in facts]
    elif pooling and pooling.sharing.options.shares:
        node, focus, parts = _parts(db, graph, pooling, _find(db, graph, concept), concept)
        weights, faithfulness = parts.heaviest(size, threshold, seed)
        reach = len({end for r in parts.routes for s in r.steps for end in (s.source, s.target)})
        ties = [Tie(**vars(step), weight=weight, spread=0.0) for step, weight in weights.items()]
    else:
        raise KgtoolError(
            f"{run.manifest['model']} uses no edges to explain. Give a --run of mmugl."
        )
    keys = graph.nodes["key"]
    names = graph.nodes["name"]
    drawing = Drawing()
    numbers = {focus: drawing.node("Focus", focus, names[node])}
    drawing.edge(numbers[focus], "EXPLAINS", ROOT, "embedding")
    for tie in ties:
        caption = f"{tie.relation} {tie.weight:.2f}"
        drawing.tie(tie, numbers, caption, weight=tie.weight, spread=tie.spread)
    subject = {
        "concept": keys[node],
        "task": model.settings.task.name,
        "size": size,
        "threshold": threshold,
        "seed": seed,
        "seeds": seeds,
    }
    name = f"{len(numbers)} of {reach:,} nodes"
    dataset = run.manifest["export"]["dataset"]
    id_, link = drawing.write(db, run, dataset, subject, name, faithfulness, reach=reach)
    return ConceptExplanation(id_, keys[node], names[node], reach, ties, faithfulness, link)


def _parts(
    db: Database, graph: Graph, pooling: SetPooling, node: int, wanted: str
) -> tuple[int, str, Parts]:
    """The node, key and parts of the token that is ``wanted`` by the name of a ``node``."""
    codes = graph.codes[graph.codes["node"] == node]
    key = graph.nodes["key"][node]
    if codes.empty and pooling.concepts:

        def route_to(others: list[int]) -> list[Route]:
            steps = steps_between(db, graph, [(other, node) for other in others])
            return [Route(key, [step]) for step in steps]

        return node, key, parts_of_concept(pooling, node, route_to)
    if codes.empty:
        lineage = pooling.sharing.lineage
        is_under = lineage.above @ (lineage.keys == key) > 0
        codes = graph.codes[is_under].sort_values("uses", ascending=False, kind="stable")
        if codes.empty:
            raise KgtoolError(f"No code is {wanted} or under it, so it has no vector. Give a code.")
        logger.info("No visit has %s itself, so this is the commonest code under it.", wanted)
    code = codes.index[int(_is_code(codes, wanted.strip().lower()).argmax())]
    parts = parts_of_code(pooling, Routes(graph, pooling.sharing), code)
    return int(codes["node"][code]), codes["key"][code], parts


def _find(db: Database, graph: Graph, wanted: str) -> int:
    """The node of a CUI, a code, a name or a synonym."""
    nodes = graph.nodes
    codes = graph.codes
    text = wanted.strip().lower()
    if re.fullmatch(r"c\d{7}", text) and text.upper() not in set(nodes["key"]):
        text = current_cui(db, text).lower()
    rows = set(nodes.index[_any_equals([nodes["key"], nodes["name"]], text)])
    rows = rows or set(codes["node"][_is_code(codes, text)])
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


def _is_code(codes: pd.DataFrame, text: str) -> "pd.Series[bool]":
    return _any_equals([codes["key"], codes["key"].str.partition(":")[2], codes["name"]], text)


def _any_equals(columns: "list[pd.Series[str]]", text: str) -> "pd.Series[bool]":
    return pd.concat([column.str.lower() == text for column in columns], axis=1).any(axis=1)

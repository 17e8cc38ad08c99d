"""`kgtool explain patient`."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from kgtool.cypher import statement
from kgtool.data.export import Graph
from kgtool.data.samples import samples_of
from kgtool.database import Database
from kgtool.database.browsing import BrowserLink
from kgtool.errors import KgtoolError
from kgtool.evaluation.problem import Problem
from kgtool.explanation.attribution import attribute
from kgtool.explanation.context import Passage, mentions, named, passage, tying_paths
from kgtool.explanation.drawing import ROOT, Drawing, relation_names
from kgtool.explanation.subgraph import Faithfulness
from kgtool.export.extension import UPCOMING
from kgtool.models.model import Supervised
from kgtool.runs.prediction import predictable
from kgtool.runs.run import Run
from kgtool.text_table import text_table

PASSAGES_DRAWN = 3
TIED_DRIVERS = 6
_KINDS = {"diagnoses": "diagnosis", "drugs": "drug", "notes": "note concept"}


@dataclass(frozen=True)
class Driver:
    """``effect`` is what the token adds to the log-odds; ``attention`` its share in its visit."""

    visit: str
    kind: str
    key: str
    name: str
    negated: bool
    effect: float
    attention: float | None
    passage: Passage | None

    @property
    def title(self) -> str:
        return f"no {self.name}" if self.negated else self.name


@dataclass(frozen=True)
class PatientExplanation:
    """``attention`` holds the 90th percentile over the tokens of each category and of each note."""

    id: str
    run: str
    patient: str
    visit: str
    task: str
    label: str
    score: float
    visits: dict[str, float]
    drivers: list[Driver]
    attention: dict[str, dict[str, float]]
    paths: list[list[str]]
    faithfulness: Faithfulness
    link: BrowserLink

    def __str__(self) -> str:
        rows = [
            [d.visit, d.kind, d.title, f"{d.effect:+.2f}", _quote(d.passage)] for d in self.drivers
        ]
        check = self.faithfulness
        return (
            f"Patient {self.patient}, visit {self.visit}: {self.label} {self.score:.0%}. "
            "An effect is what something adds to the log-odds.\n\n"
            f"{text_table(['visit', 'kind', 'what', 'effect', 'passage'], rows)}\n\n"
            f"Removing the {check.removed} that point the leading way changes the log-odds by "
            f"{check.effect:.2f}. As many at random: {check.random_effect:.2f}.\n{self.link}"
        )


def explain(
    db: Database,
    run: Run,
    problem: Problem,
    objective: Supervised,
    patient: str,
    *,
    visit: str | None,
    label: str | None,
    size: int,
    seed: int,
) -> PatientExplanation:
    cohort, export = problem.cohort, problem.cohort.export
    ids, row = np.asarray(export.visits["visit"]), _choose_visit(problem, patient, visit)
    samples = samples_of(cohort, problem.task, np.array([row]))
    batch, names = samples.batch(np.arange(1)), export.graph.codes.set_index("key")["name"]
    found = attribute(objective, batch, _choose_label(problem.task.labels, label), size, seed)
    seen = ids[samples.visits_read(np.arange(1))]
    tokens = named(found.tokens, export.graph).assign(visit=lambda rows: seen[rows["visit"]])
    categories = db.stream(
        statement("explain/code_names"), keys=tokens["category"].dropna().unique().tolist()
    )
    tokens["category"] = tokens["category"].replace({row[0]: row[1] for row in categories})

    notes = mentions(db, export.manifest["dataset"], seen.tolist(), with_text=True)
    if cohort.strict:
        notes = notes[~(notes["time"].astype(float) > problem.task.time[row])]
    leading = tokens.head(size).dropna(subset="effect").query("effect != 0")
    drivers = [_driver(token, notes) for _, token in leading.iterrows()]
    paths = tying_paths(export.graph, leading["node"].drop_duplicates().head(TIED_DRIVERS).tolist())

    key = problem.task.labels[found.label]
    title, visits = names.get(key, key), dict(zip(seen, found.visits.tolist(), strict=True))
    shown = UPCOMING if cohort.flagged(UPCOMING)[row] else ids[row]
    subject = {
        "patient": patient,
        "visit": shown,
        "task": problem.name,
        "label": key,
        "size": size,
        "seed": seed,
    }
    drawing = _draw(db, export.graph, visits, drivers, leading["node"].tolist(), paths)
    id_, link = drawing.write(
        db, run, subject, f"{title} {found.score:.0%}", found.faithfulness, score=found.score
    )
    return PatientExplanation(
        id_, run.manifest["id"], patient, shown, problem.name, title, found.score, visits, drivers,
        _attention(tokens, notes), [export.graph.nodes["name"][path].tolist() for path in paths],
        found.faithfulness, link,
    )  # fmt: skip


def _choose_visit(problem: Problem, patient: str, visit: str | None) -> int:
    """By default the last real visit that can be predicted, else the upcoming one."""
    own = np.asarray(pc.equal(problem.cohort.export.visits["patient"], patient))
    rows, upcoming = np.flatnonzero(predictable(problem) & own), problem.cohort.flagged(UPCOMING)
    ids = np.where(
        upcoming[rows], UPCOMING, np.asarray(problem.cohort.export.visits["visit"])[rows]
    )
    choices = dict(zip(ids.tolist(), rows.tolist(), strict=True))
    if not choices:
        raise KgtoolError(
            f"Patient {patient} has no visit that {problem.name} can predict. "
            f"Try another --task{'' if visit == UPCOMING else ', or --visit upcoming'}."
        )
    if visit is not None and visit not in choices:
        raise KgtoolError(
            f"For patient {patient} and {problem.name}, --visit takes: {', '.join(choices)}."
        )
    return int(choices[visit or max(reversed(choices), key=lambda id_: id_ != UPCOMING)])


def _choose_label(labels: list[str], wanted: str | None) -> int | None:
    if wanted is None:
        return None
    rows = [
        row
        for row, key in enumerate(labels)
        if wanted.lower() in (key.lower(), key.lower().partition(":")[2])
    ]
    if len(rows) != 1:
        raise KgtoolError(f"{wanted} is not one of this task's labels, such as {labels[0]}.")
    return rows[0]


def _driver(token: "pd.Series[Any]", notes: pd.DataFrame) -> Driver:
    own = notes[
        (notes[["visit", "key", "negated"]] == token[["visit", "key", "negated"]]).all(axis=1)
    ]
    facts = token.to_dict()
    return Driver(
        facts["visit"],
        _KINDS[facts["modality"]],
        facts["key"],
        facts["name"],
        facts["negated"],
        facts["effect"],
        None if np.isnan(facts["attention"]) else facts["attention"],
        passage(own.iloc[0]) if len(own) and facts["modality"] == "notes" else None,
    )


def _attention(tokens: pd.DataFrame, notes: pd.DataFrame) -> dict[str, dict[str, float]]:
    tokens = tokens.dropna(subset="attention")
    in_notes = tokens.drop(columns="category").merge(
        notes.drop_duplicates(["note", "key", "negated"]), on=["visit", "key", "negated"]
    )
    groups = {
        "code": tokens[tokens["modality"] != "notes"].groupby("name"),
        "category": tokens.groupby("category"),
        "note": in_notes.groupby(in_notes["category"] + " " + in_notes["note"]),
    }
    return {
        name: {
            str(key): float(value)
            for key, value in rows["attention"].quantile(0.9).nlargest(10).items()
        }
        for name, rows in groups.items()
    }


def _draw(
    db: Database,
    graph: Graph,
    visits: dict[str, float],
    drivers: list[Driver],
    nodes: list[int],
    paths: list[list[int]],
) -> Drawing:
    drawing, stays, drawn = Drawing(), dict[str, int](), dict[int, int]()
    quoted = [driver for driver in drivers if driver.passage][:PASSAGES_DRAWN]
    for driver, node in zip(drivers, nodes, strict=True):
        if (id_ := driver.visit) not in stays:
            stays[id_] = drawing.node("Stay", id_, f"visit {id_}", effect=visits[id_])
            drawing.edge(stays[id_], "EXPLAINS", ROOT, f"{visits[id_]:+.2f}", effect=visits[id_])
        facts = {
            "effect": driver.effect,
            "attention": driver.attention,
            "negated": driver.negated,
            "modality": driver.kind,
        }
        quote = (
            {"passage": _quote(driver.passage), "cue": driver.passage.cue} if driver.passage else {}
        )
        number = drawing.node(
            "Raises" if driver.effect > 0 else "Lowers", driver.key, driver.title, **facts, **quote
        )
        drawing.edge(number, "EXPLAINS", stays[id_], f"{driver.effect:+.2f}", effect=driver.effect)
        drawn.setdefault(node, number)
        if driver.passage and driver in quoted:
            source = drawing.node(
                "Passage", driver.passage.note, _quote(driver.passage, 13), **quote
            )
            drawing.edge(source, "QUOTES", number, "note")
    keys, names = graph.nodes["key"], graph.nodes["name"]
    steps = list({frozenset(step): step for path in paths for step in pairwise(path)}.values())
    for (a, b), (name, forward) in zip(
        steps, relation_names(db, [(keys[a], keys[b]) for a, b in steps]), strict=True
    ):
        for node in {a, b} - drawn.keys():
            drawn[node] = drawing.node("Neighbour", keys[node], names[node])
        drawing.edge(drawn[a if forward else b], "TIES", drawn[b if forward else a], name)
    return drawing


def _quote(found: Passage | None, margin: int = 30) -> str:
    """The mention in brackets, among the whole words that fit."""
    if found is None:
        return ""
    before = (
        found.before[-margin:].partition(" ")[2] if len(found.before) > margin else found.before
    )
    after = found.after[:margin].rpartition(" ")[0] if len(found.after) > margin else found.after
    return " ".join(f"{before}[{found.words}]{after}".split())

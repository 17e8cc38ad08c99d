"""`kgtool explain patient`."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from kgtool.cypher import statement
from kgtool.data.cohort import Cohort
from kgtool.data.graph import Graph
from kgtool.data.visits import UPCOMING
from kgtool.database import Database
from kgtool.database.browsing import BrowserLink
from kgtool.errors import KgtoolError
from kgtool.explanation.attribution import attribute, feature_effects
from kgtool.explanation.context import Passage, mentions, named, passage, tying_paths
from kgtool.explanation.drawing import ROOT, Drawing, steps_between
from kgtool.explanation.routes import Route
from kgtool.explanation.subgraph import Faithfulness
from kgtool.explanation.token_routes import token_routes
from kgtool.export.lab_levels import without_level
from kgtool.modalities import MODALITIES
from kgtool.ragged import Array
from kgtool.runs.run import Run
from kgtool.runs.task_model import TaskModel
from kgtool.tasks.label_file import LabelFile
from kgtool.tasks.question import Question
from kgtool.text_table import text_table

PASSAGES_DRAWN = 3
TIED_DRIVERS = 6
NEW = "is a code that training never saw. It counts through"


@dataclass(frozen=True)
class Driver:
    """``effect`` is what the token adds to the log-odds; ``attention`` its share in its visit.

    A code is ``new`` if training never saw it. ``routes`` are the relations that such a code came
    through, and any from a code to the label.
    """

    visit: str
    kind: str
    key: str
    name: str
    negated: bool
    effect: float
    attention: float | None
    passage: Passage | None
    new: bool
    routes: list[Route]

    @property
    def title(self) -> str:
        return f"no {self.name}" if self.negated else self.name


@dataclass(frozen=True)
class PatientExplanation:
    """``attention`` holds the 90th percentile over the tokens of each category and of each note.

    ``visits`` holds the effect of each visit, and ``features`` that of age and of sex. ``time`` is
    that of the prediction, for a label file's task.
    """

    id: str
    run: str
    patient: str
    visit: str
    time: str | None
    task: str
    label: str
    score: float
    visits: dict[str, float]
    drivers: list[Driver]
    features: dict[str, float]
    attention: dict[str, dict[str, float]]
    paths: list[list[str]]
    faithfulness: Faithfulness
    link: BrowserLink

    @property
    def route_lines(self) -> list[str]:
        """Each driver that has routes, and under it those."""
        lines = []
        for driver in {each.key: each for each in self.drivers if each.routes}.values():
            lines.append(f"{driver.name} {NEW if driver.new else 'is related to the label'}:")
            lines += [f"  {route}" for route in driver.routes]
        return lines

    def __str__(self) -> str:
        rows = [
            [d.visit, d.kind, d.title, f"{d.effect:+.2f}", _quote(d.passage)] for d in self.drivers
        ]
        rows += [
            ["", "patient", name, f"{effect:+.2f}", ""] for name, effect in self.features.items()
        ]
        check = self.faithfulness
        through = "\n".join([*self.route_lines, "", ""]).lstrip()
        when = f", at {self.time}" if self.time else ""
        return (
            f"Patient {self.patient}, visit {self.visit}{when}: {self.label} {self.score:.0%}. "
            "An effect is what something adds to the log-odds.\n\n"
            f"{text_table(['visit', 'kind', 'what', 'effect', 'passage'], rows)}\n\n"
            f"{through}"
            f"Removing the {check.removed} that point the leading way changes the log-odds by "
            f"{check.effect:.2f}. As many at random: {check.random_effect:.2f}.\n{self.link}"
        )


def explain(
    db: Database,
    run: Run,
    model: TaskModel,
    cohort: Cohort,
    *,
    visit: str | None,
    label: str | None,
    size: int,
    seed: int,
) -> PatientExplanation:
    """Explain the one patient of a ``cohort`` by a ``model`` of a ``run``, and draw that in ``db``.

    ``visit``, ``label``, ``size`` and ``seed`` are as in ``Explainer.patient``.
    """
    graph = model.model_graph.graph
    question = model.question(cohort)
    patient = cohort.visits["patient"][0].as_py()
    ids = np.where(cohort.is_upcoming, UPCOMING, np.asarray(cohort.visits["visit"]))
    point = _choose_point(question, patient, ids[question.visit], visit)
    row = question.visit[point]
    samples = model.samples(question, np.array([point]))
    batch = samples.batch(np.arange(1))
    found = attribute(model.predictor, batch, _choose_label(model.labels, label), size, seed)
    columns = model.model_graph.vocabulary.feature_columns
    features = feature_effects(model.predictor, batch, found.label, columns)

    seen = ids[samples.visits_read(np.arange(1))]
    tokens = named(found.tokens, graph).assign(visit=lambda rows: seen[rows["visit"]])
    categories = tokens["category"].dropna().unique().tolist()
    category_names = db.stream(statement("explain/code_names"), keys=categories)
    tokens["category"] = tokens["category"].replace(dict(category_names))
    notes = mentions(db, cohort.about["dataset"], seen.tolist(), with_text=True)
    timing = question.timing
    if (cohort.strict or timing.anytime) and "notes" not in timing.uncut:
        notes = notes[~(notes["time"].astype(float) > timing.until[point])]
    leading = tokens.head(size).dropna(subset="effect").query("effect != 0")
    routes = token_routes(model, leading, found.label)
    drivers = [
        _driver(token, notes, routes.get(token["key"], [])) for _, token in leading.iterrows()
    ]
    paths = tying_paths(graph, leading["node"].drop_duplicates().head(TIED_DRIVERS).tolist())

    key = model.labels[found.label]
    title = next(iter(graph.codes["name"][graph.codes["key"] == key]), key)
    visits = dict(zip(seen, found.visits.tolist(), strict=True))
    task = question.task.name
    subject = {"patient": patient, "visit": ids[row], "task": task, "label": key}
    time = None
    if timing.anytime and cohort.about["facts"]["dated"]:
        subject["time"] = time = str(np.datetime64(int(timing.time[point]), "s"))
    dataset = cohort.about["dataset"]
    if dataset != run.manifest["export"]["dataset"]:
        subject["dataset"] = dataset
    drawing = _draw(db, graph, visits, drivers, leading["node"].tolist(), paths)
    id_, link = drawing.write(
        db,
        run,
        dataset,
        subject | {"size": size, "seed": seed},
        f"{title} {found.score:.0%}",
        found.faithfulness,
        score=found.score,
        **{f"{name}_effect": effect for name, effect in features.items()},
    )
    return PatientExplanation(
        id=id_,
        run=run.manifest["id"],
        patient=patient,
        visit=ids[row],
        time=time,
        task=task,
        label=title,
        score=found.score,
        visits=visits,
        drivers=drivers,
        features=features,
        attention=_attention(tokens, notes),
        paths=[graph.nodes["name"][path].tolist() for path in paths],
        faithfulness=found.faithfulness,
        link=link,
    )


def _choose_point(question: Question, patient: str, ids: Array, visit: str | None) -> int:
    """By default the last point of a real visit that can be predicted, else the upcoming one."""
    rows = np.flatnonzero(question.predictable)
    choices = dict(zip(ids[rows].tolist(), rows.tolist(), strict=True))
    task = question.task.name
    if not choices and isinstance(question.task, LabelFile):
        (reason,) = question.task.placed(question.cohort).dropped
        raise KgtoolError(f"Patient {patient} cannot be predicted then: {reason}. Check --time.")
    if not choices:
        raise KgtoolError(
            f"Patient {patient} has no visit that {task} can predict. Try another --task."
        )
    if visit is not None and visit not in choices:
        raise KgtoolError(f"For patient {patient} and {task}, --visit takes: {', '.join(choices)}.")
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


def _driver(token: "pd.Series[Any]", notes: pd.DataFrame, routes: list[Route]) -> Driver:
    own = notes[
        (notes[["visit", "key", "negated"]] == token[["visit", "key", "negated"]]).all(axis=1)
    ]
    facts = token.to_dict()
    return Driver(
        facts["visit"],
        MODALITIES[facts["modality"]].title,
        facts["key"],
        facts["name"],
        facts["negated"],
        facts["effect"],
        None if np.isnan(facts["attention"]) else facts["attention"],
        passage(own.iloc[0]) if len(own) and facts["modality"] == "notes" else None,
        not facts["known"],
        routes,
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
    drawing = Drawing()
    stays: dict[str, int] = {}
    drawn: dict[str, int] = {}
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
            "Raises" if driver.effect > 0 else "Lowers",
            without_level(driver.key),
            driver.title,
            **facts,
            **quote,
        )
        drawing.edge(number, "EXPLAINS", stays[id_], f"{driver.effect:+.2f}", effect=driver.effect)
        for key in (driver.key, graph.nodes["key"][node]):
            drawn.setdefault(key, number)
        if driver.passage and driver in quoted:
            source = drawing.node(
                "Passage", driver.passage.note, _quote(driver.passage, 13), **quote
            )
            drawing.edge(source, "QUOTES", number, "note")
    pairs = list({frozenset(pair): pair for path in paths for pair in pairwise(path)}.values())
    routed = [step for driver in drivers for route in driver.routes for step in route.steps]
    for step in dict.fromkeys(routed + steps_between(db, graph, pairs)):
        drawing.tie(step, drawn, step.relation)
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

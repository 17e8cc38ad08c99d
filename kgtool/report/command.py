"""`kgtool report`."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from kgtool.comparison.table import Comparison, cells
from kgtool.database import connect, has_database
from kgtool.evaluation.problem import Problem, predict
from kgtool.evaluation.score_text import HEADER, legend
from kgtool.evaluation.scores import PatientScores
from kgtool.explanation.context import mentions
from kgtool.models.model import Supervised
from kgtool.pages.page import write_page
from kgtool.report import charts
from kgtool.report.analyses import Analysis
from kgtool.report.curves import SMALLEST_GROUP
from kgtool.runs.reloading import export_of, load_models, require_same_scores
from kgtool.runs.run import Run, open_run
from kgtool.stored import locate, require_writable
from kgtool.workspace import File, Home, Workspace

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Report:
    path: Path

    def __str__(self) -> str:
        return f"Report: {self.path}"


def write_report(
    subject: File | None = None,
    *,
    output: File | None = None,
    export: File | None = None,
    home: Home = None,
) -> Report:
    """One self-contained page for a run or a comparison. It shows no patient's data."""
    workspace = Workspace.at(home)
    if output:
        require_writable(Path(output))
    folder = locate(subject, workspace.path("comparisons"), "comparison.json") if subject else None
    if folder and (folder / "comparison.json").is_file():
        template, values = "comparison.html", _comparison(Comparison.load(folder))
    else:
        run = open_run(subject, home=workspace)
        folder, stored = run.path, export_of(run, export, workspace)
        require_same_scores(run, run.manifest["tasks"], stored)
        models = load_models(run, run.manifest["tasks"], stored)
        tasks = {problem.name: _task(run, problem, model, workspace) for problem, model in models}
        template = "run.html"
        values = {"run": run, "export": stored.manifest, "tasks": tasks, "smallest": SMALLEST_GROUP}
        values |= {"header": HEADER, "legend": list(legend(run.manifest["metrics"]))}
    path = Path(output or folder / "report.html").resolve()
    write_page(path, template, **values)
    return Report(path)


def _task(
    run: Run, problem: Problem, objective: Supervised, workspace: Workspace
) -> dict[str, Any]:
    task, export = problem.name, problem.cohort.export
    logger.info("Analysing %s", task)
    record = run.manifest["tasks"][task]
    stages = {
        "Pretraining": (record["pretraining"] or {}).get("epochs"),
        "Training": record["epochs"],
    }
    found = [_learning_curve(name, epochs) for name, epochs in stages.items() if epochs]
    cohort, samples = problem.cohort, problem.samples["test"]
    if len(set(cohort.patient[samples.visit])) < SMALLEST_GROUP:
        return {"record": record, "charts": found, "subgroups": [], "headline": None}
    scores = PatientScores.load(run.path / f"{task}.scores.safetensors").scores
    if scores.samples != len(samples):  # an earlier kgtool chose other samples
        scores = predict(objective, samples, torch.device("cpu"))
    analysis = Analysis(problem, objective, scores)
    if not analysis.too_few:
        found += [*analysis.curves(), *analysis.by_horizon(), *analysis.decay()]
    found += analysis.entropy()
    if cohort.notes and has_database(workspace):
        with connect(workspace) as db:
            ids = sorted(set(analysis.visit_ids))
            found += analysis.by_note_category(
                mentions(db, export.manifest["dataset"], ids, with_text=False)
            )
    return {
        "record": record,
        "charts": found,
        "subgroups": analysis.subgroups(),
        "headline": analysis.headline,
    }


def _learning_curve(name: str, epochs: list[dict[str, Any]]) -> charts.Chart:
    """Validation's cost is the loss or, where it is negative, minus the headline metric."""
    checked = {
        each["number"]: each["validation"] for each in epochs if each["validation"] is not None
    }
    series = {
        "training loss": ([each["number"] for each in epochs], [each["loss"] for each in epochs])
    }
    if checked:
        watched = "validation metric" if min(checked.values()) < 0 else "validation loss"
        series[watched] = list(checked), [abs(cost) for cost in checked.values()]
    return charts.lines(name, "epoch", "", series, marker=".")


def _comparison(comparison: Comparison) -> dict[str, Any]:
    rows, found, horizons = comparison.headlines, [], dict[str, list[tuple[float, float | None]]]()
    for task in dict.fromkeys(row.task for row in rows):
        own = {f"{row.model}, {row.graph}": row for row in rows if row.task == task}
        if any(row.too_few for row in own.values()):
            continue
        found.append(charts.intervals(task, f"{next(iter(own.values())).metric}, percent", own))
        if days := re.search(r"([\d.]+) days", task):
            for name, row in own.items():
                horizons.setdefault(name, []).append((float(days[1]), row.mean))
    if horizons:
        series = {
            name: ([days for days, _ in points], [mean for _, mean in points])
            for name, points in horizons.items()
        }
        found.append(charts.lines("Readmission by horizon", "days", "auroc", series, marker="o"))
    return {"notes": comparison.notes, "charts": found, "table": cells(comparison)}

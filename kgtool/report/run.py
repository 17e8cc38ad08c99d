"""What a run's page shows. Without the run's export, that is only what the run has stored."""

import logging
from typing import Any

from kgtool.data.cohort import Cohort
from kgtool.data.inputs import Inputs
from kgtool.database import connect, has_database
from kgtool.evaluation.score_text import HEADER, legend
from kgtool.evaluation.scores import PatientScores
from kgtool.explanation.context import mentions
from kgtool.report import charts
from kgtool.report.analyses import Analysis
from kgtool.report.curves import SMALLEST_GROUP
from kgtool.runs.evaluation import COVERAGE_HEADER, evaluations_of
from kgtool.runs.manifest import EpochRecord
from kgtool.runs.reloading import LoadedRun
from kgtool.runs.run import LABELS
from kgtool.workspace import Workspace

WITHOUT_EXPORT = "Curves and subgroups need the run's export. Give it with --export."
TOO_FEW_PATIENTS = f"With under {SMALLEST_GROUP} test patients, curves and subgroups are left out."
logger = logging.getLogger(__name__)


def run_values(loaded: LoadedRun, workspace: Workspace) -> dict[str, Any]:
    """Those of ``run.html`` for the ``loaded`` run. The ``workspace``'s graph may add the notes."""
    run = loaded.run
    export = loaded.export
    cohort = export and Cohort(loaded.contents.graph, export.visits, export.manifest)
    tasks = {}
    for task, record in run.manifest["tasks"].items():
        pretraining = record["pretraining"]["epochs"] if record["pretraining"] else []
        stages = {"Pretraining": pretraining, "Training": record["epochs"]}
        curves = [_learning_curve(name, epochs) for name, epochs in stages.items() if epochs]
        more: dict[str, Any] = {"note": WITHOUT_EXPORT}
        if not loaded.has_labels(task):
            more = {"note": f"Curves and subgroups need the run's file {task}{LABELS}."}
        elif cohort:
            more = _analyses(loaded, task, cohort, workspace)
        curves += more.pop("charts", [])
        tasks[task] = {"record": record, "charts": curves, "subgroups": [], "note": None} | more
    return {
        "run": run,
        "export": loaded.contents.about,
        "tasks": tasks,
        "evaluations": evaluations_of(run, workspace),
        "coverage_header": COVERAGE_HEADER,
        "smallest": SMALLEST_GROUP,
        "header": HEADER,
        "legend": list(legend(run.manifest["metrics"])),
    }


def _analyses(loaded: LoadedRun, task: str, cohort: Cohort, workspace: Workspace) -> dict[str, Any]:
    logger.info("Analysing %s", task)
    model = loaded.model(task)
    problem = model.settings.problem(Inputs(cohort, model.model_graph))
    samples = problem.samples["test"]
    if len(set(samples.patient)) < SMALLEST_GROUP:
        return {"note": TOO_FEW_PATIENTS}
    file = loaded.run.path / f"{task}.scores.safetensors"
    scores = PatientScores.load(file).scores if file.exists() else None
    if scores is None or scores.samples != len(samples):  # an earlier kgtool chose other samples
        scores = model.predictor.scores(samples, prune=problem.scoring.ranks_labels)
    analysis = Analysis(problem, model.predictor, scores)
    found = []
    if not analysis.too_few:
        found += [*analysis.curves(), *analysis.by_horizon(), *analysis.decay()]
    found += analysis.entropy()
    if problem.inputs.vocabulary.notes and has_database(workspace):
        with connect(workspace) as db:
            ids = sorted(set(analysis.visit_ids))
            notes = mentions(db, cohort.about["dataset"], ids, with_text=False)
        found += analysis.by_note_category(notes)
    return {"charts": found, "subgroups": analysis.subgroups(), "headline": analysis.headline}


def _learning_curve(name: str, epochs: list[EpochRecord]) -> charts.Chart:
    losses = [each["number"] for each in epochs], [each["loss"] for each in epochs]
    series = {"training loss": losses}
    costs = {e["number"]: e["validation"] for e in epochs if e["validation"] is not None}
    if costs:
        watched = "validation metric" if min(costs.values()) < 0 else "validation loss"
        series[watched] = list(costs), [abs(cost) for cost in costs.values()]
    return charts.lines(name, "epoch", "", series, marker=".")

"""`kgtool evaluate`: score a finished run on another dataset, with nothing refitted."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from kgtool.caller_state import preserved_state
from kgtool.data.cohort import Cohort, LabelSet
from kgtool.data.inputs import Inputs
from kgtool.database import Database, connect, stored_loads
from kgtool.errors import KgtoolError
from kgtool.evaluation.problem import Problem
from kgtool.evaluation.results import metric_rows, prediction_table
from kgtool.export.extension import Reader
from kgtool.export.patient_query import read_query, run_query
from kgtool.runs import transfer
from kgtool.runs.evaluation import FORMAT, MANIFEST, EvaluatedTask, Evaluation, EvaluationManifest
from kgtool.runs.reloading import LoadedRun
from kgtool.runs.run import PREDICTIONS, open_run
from kgtool.runs.task_files import fingerprint_of, tasks_of_run
from kgtool.runs.task_model import TaskModel
from kgtool.stored import fingerprint, now, replacing, write_manifest
from kgtool.tasks.label_file import LabelTable
from kgtool.tasks.task import UnsupportedTask
from kgtool.workspace import File, Home, Workspace

logger = logging.getLogger(__name__)


@preserved_state()
def evaluate(
    run: File | None = None,
    *,
    dataset: str | None = None,
    tasks: File | Iterable[File] = (),
    patients: File | None = None,
    export: File | None = None,
    home: Home = None,
) -> Evaluation:
    """Score a run on the patients of a loaded dataset, except those who trained or validated it.

    Its weights, calibration, thresholds and lab levels stay as they are.

    Args:
        run: Its folder or name. By default, the latest.
        dataset: By default, the one that it was trained on.
        tasks: By default, all of the run's. A file gives this dataset's labels for a label file's.
        patients: A file with a Cypher query that returns the patients. By default, the run's own.
        export: The run's export, if it has been moved.
        home: The workspace.
    """
    workspace = Workspace.at(home)
    opened = open_run(run, home=workspace)
    loaded = LoadedRun(opened, workspace, export)
    chosen = tasks_of_run(opened, tasks, needs_labels=True)
    query = None if patients is None else read_query(Path(patients))
    reader = loaded.reader(chosen)
    with connect(workspace) as db, db.exclusive():
        dataset = reader.dataset(db, dataset)
        loads = {source: load["fingerprint"] for source, load in stored_loads(db).items()}
        cohort, notices = _test_cohort(db, reader, dataset, query)
    codes = cohort.graph.codes
    about = EvaluationManifest(
        format=FORMAT,
        created=now(),
        run=opened.manifest["id"],
        run_path=str(opened.path),
        trained=opened.manifest["created"],
        trained_on=loaded.contents.about["dataset"],
        dataset=dataset,
        loads=loads,
        patients=int(cohort.patient.max()) + 1,
        notices=notices,
        coverage=transfer.coverage(cohort),
        matched=int(codes["label"].iloc[len(loaded.contents.graph.codes) :].sum()),
        metrics=[],
        tasks={},
        skipped={},
    )
    tables = []
    for task, given in chosen.items():
        logger.info("Scoring %s", task)
        try:
            tables.append(_score(loaded, task, given, cohort, about))
        except UnsupportedTask as reason:
            about["skipped"][task] = str(reason)
    if not tables:
        reasons = " ".join(f"{task}: {reason}." for task, reason in about["skipped"].items())
        raise KgtoolError(f"{dataset} cannot support {reasons}")
    asked = query, fingerprint_of(chosen)
    name = f"{about['run']}-on-{dataset}-{fingerprint(asked)[:8]}"
    folder = workspace.folder("evaluations") / name
    folder.mkdir(mode=0o700, exist_ok=True)
    with replacing(folder / PREDICTIONS) as scratch:
        pq.write_table(pa.concat_tables(tables), scratch, compression="zstd")
        (folder / MANIFEST).unlink(missing_ok=True)  # or it could stand beside others' predictions
    write_manifest(folder / MANIFEST, about)
    return Evaluation(folder, about)


def _test_cohort(
    db: Database, reader: Reader, dataset: str, query: tuple[str, str] | None
) -> tuple[Cohort, list[str]]:
    about = reader.about
    export = reader.export
    entry = run_query(db, dataset, *query).entry if query else reader.members(db, dataset)
    notices = []
    if name := (query[0] if query else about.get("query", {}).get("name")):
        notices.append(f"The cohort is that of {name}.")
    if export and dataset == about["dataset"]:
        trained = set(transfer.development_visits(export)["patient"].to_pylist())
        notices.append("Its training and validation patients are left out.")
        entry = {patient: time for patient, time in entry.items() if patient not in trained}
    if not entry:
        raise _nobody(dataset)
    cohort, lacking = reader.to_test(db, dataset, entry)
    if export and (same := transfer.same_patients(cohort.visits, export)):
        notices.append(
            f"{len(same):,} patients overlap with those who trained or validated the run, and are "
            "left out: they have the same id, admission and diagnoses."
        )
        if len(same) == len(entry):
            raise _nobody(dataset)
        is_same = pc.is_in(cohort.visits["patient"], pa.array(sorted(same)))
        cohort = Cohort(cohort.graph, cohort.visits.filter(pc.invert(is_same)), cohort.about)
    return cohort, [*transfer.overlap_notices(about, cohort, export), *notices, *lacking]


def _nobody(dataset: str) -> KgtoolError:
    return KgtoolError(
        f"Every patient of {dataset} trained or validated this run. Check --dataset."
    )


def _score(
    loaded: LoadedRun,
    task: str,
    given: LabelTable | None,
    cohort: Cohort,
    about: EvaluationManifest,
) -> pa.Table:
    """The task's predictions. Its metrics and counts are added to the manifest ``about``."""
    record = loaded.run.manifest["tasks"][task]
    is_own = about["dataset"] == about["trained_on"]
    if loaded.run.is_label_file(task) and not (given or (is_own and loaded.has_labels(task))):
        raise UnsupportedTask("it needs this dataset's label file, as --task FILE")
    model = loaded.model(task, cohort.graph).with_table(given)
    problem = _problem(model, cohort, record["scoring"])
    samples = problem.samples["test"]
    if not len(samples):
        raise problem.without_samples("visit")
    scores = model.predictor.scores(samples, prune=problem.scoring.ranks_labels)
    left_out, noted = problem.counts()
    about["metrics"] += metric_rows(problem, "test", scores, record["thresholds"])
    about["notices"] += problem.caveats
    about["tasks"][task] = EvaluatedTask(
        scoring=record["scoring"],
        thresholds=record["thresholds"],
        taken=problem.labels.taken if record["definition"] else [],
        samples={"test": len(samples)},
        left_out=left_out,
        noted=noted,
    )
    return prediction_table(problem, {"test": scores})


def _problem(model: TaskModel, cohort: Cohort, scoring: str) -> Problem:
    target = model.predictor.target
    preprocessing = model.model_graph.preprocessing
    if preprocessing.links and preprocessing.lift is None and not cohort.about["facts"]["reasons"]:
        raise UnsupportedTask(
            "the model reads what each drug is for, and this dataset does not say"
        )
    inputs = Inputs(
        cohort.for_run(LabelSet(target.output, model.labels, scoring)), model.model_graph
    )
    problem = replace(model.settings.problem(inputs, target), slices=False)
    if problem.labels.names != model.labels:
        raise UnsupportedTask("it has other labels here than in training")
    return problem

"""From an export and settings to a finished run. A killed one goes on from its checkpoints."""

import logging
import os
import platform
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

import pyarrow.parquet as pq
import torch

from kgtool.data.cohort import Cohort
from kgtool.data.export import Export
from kgtool.data.graph import GRAPH_FILES
from kgtool.data.manifest import ExportFacts
from kgtool.errors import KgtoolError
from kgtool.evaluation.predictor import Predictor
from kgtool.evaluation.problem import Problem
from kgtool.evaluation.results import (
    HELD_OUT,
    Thresholds,
    choose_thresholds,
    for_resampling,
    metric_rows,
    prediction_table,
)
from kgtool.models.options import NetworkOptions
from kgtool.plugins import names_a_class
from kgtool.runs.fitted import Fitted
from kgtool.runs.manifest import FORMAT, EpochRecord, PretrainingRecord, TaskRecord
from kgtool.runs.probe import probe
from kgtool.runs.run import EXPORT_MANIFEST, LABELS, PREDICTIONS, VECTORS, Run, read_run
from kgtool.runs.vectors import save_vectors
from kgtool.stored import fingerprint, now, read_manifest, replacing, write_manifest
from kgtool.tasks.label_file import LabelFile
from kgtool.tasks.task import UnsupportedTask
from kgtool.training.callback import Callback
from kgtool.training.checkpoint import save_tensors
from kgtool.training.hardware import Hardware
from kgtool.training.job import TrainingJob
from kgtool.training.provenance import model_fingerprint, running, task_fingerprint
from kgtool.training.settings import Settings, make_problems
from kgtool.training.trainer import seed_torch
from kgtool.workspace import Workspace

LIBRARIES = ("kgtool", "torch", "numpy")
_EXPORT_FACTS = ExportFacts.__annotations__
logger = logging.getLogger(__name__)


def recipe(export: Export, settings: Settings, seed: int) -> str:
    """A hash of the ``export``, ``settings``, ``seed`` and code: all that a result follows from."""
    code = model_fingerprint(settings.architecture), task_fingerprint(settings.task)
    data = export.manifest["fingerprint"]
    task = settings.task.name, settings.task.definition
    return fingerprint([data, task, settings.record(), seed, code])


def fit_run(
    export: Export,
    model: str,
    settings: list[Settings],
    seed: int,
    hardware: Hardware,
    workspace: Workspace,
    callback: Callback | None = None,
) -> Run:
    """Train each task that the data supports. A finished run is reused.

    Args:
        export: The data.
        model: The name for the run.
        settings: One for each task.
        seed: For the weights' start and every random draw.
        hardware: Where it trains.
        workspace: Where the run goes.
        callback: Called after each epoch.
    """
    about: dict[str, Any] = {
        "model": model,
        "seed": seed,
        "processes": hardware.processes,
        "precision": {each.task.name: _precision(each, hardware) for each in settings},
        "recipes": {each.task.name: recipe(export, each, seed) for each in settings},
    }
    digest = fingerprint(about)
    name = re.sub(r"[^\w-]+", "-", f"{model}-{export.manifest['graph']}-seed{seed}-{digest[:8]}")
    folder = workspace.folder("runs") / name
    unfinished = folder / "unfinished"
    with _within_memory(hardware):
        supported, skipped = _supported(export, settings)
    with hardware.working_in(folder), _within_memory(hardware):
        if hardware.broadcast((folder / "run.json").exists()):
            logger.info("This run is already finished.")
        else:
            unfinished.mkdir(exist_ok=True)
            cache = workspace.folder("pretraining")
            for problem, own in supported:
                if not hardware.broadcast((unfinished / f"{problem.name}.json").exists()):
                    checkpoint = unfinished / f"{problem.name}.safetensors"
                    job = TrainingJob(problem, own, seed, hardware, checkpoint, cache, callback)
                    _fit_task(job, folder)
            about |= {
                "id": name,
                "fingerprint": digest,
                "settings": {each.task.name: each.values() for each in settings},
                "device": str(hardware.device),
                "device_description": hardware.description,
                "skipped": skipped,
            }
            if hardware.is_main_process:
                _finish(folder, [problem.name for problem, _ in supported], export, about)
        if hardware.is_main_process:
            shutil.rmtree(unfinished, ignore_errors=True)
    return read_run(folder)


def _precision(settings: Settings, hardware: Hardware) -> str:
    options = settings.options
    return hardware.precision(options.precision if isinstance(options, NetworkOptions) else "fp32")


@contextmanager
def _within_memory(hardware: Hardware) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        is_memory = isinstance(error, MemoryError | torch.OutOfMemoryError)
        if not (is_memory or "can't allocate memory" in str(error)):
            raise
        raise KgtoolError(
            f"This model does not fit into the memory of {hardware.device}. "
            "Lower its widths or its batch_size."
        ) from error


def _supported(
    export: Export, settings: list[Settings]
) -> tuple[list[tuple[Problem, Settings]], dict[str, str]]:
    """The tasks that can be trained, and the reason for each of the others."""
    supported = []
    skipped = {}
    for problem, own in zip(make_problems(Cohort.of(export), settings), settings, strict=True):
        try:
            with running(own):
                has_codes = problem.target.label_of_code is not None
            if own.architecture.traits.needs_code_labels and not has_codes:
                raise UnsupportedTask("this model needs labels that are codes")
            supported.append((problem, own))
        except UnsupportedTask as reason:
            skipped[problem.name] = str(reason)
    if not supported:
        reasons = " ".join(f"{task}: {reason}." for task, reason in skipped.items())
        raise UnsupportedTask(f"This export cannot support {reasons}")
    return supported, skipped


def _fit_task(job: TrainingJob, folder: Path) -> None:
    problem = job.problem
    model_graph = problem.inputs.model_graph
    logger.info("Training %s on %s samples", problem.name, f"{len(job.train):,}")
    with running(job.settings):
        seed_torch(job.seed, problem.name)
        estimator = job.settings.build(model_graph.knowledge, problem.target)
        estimator.fit(job)
        if not job.hardware.is_main_process:
            return
        predictor = Predictor(estimator, problem.target)
        prune = problem.scoring.ranks_labels
        if job.settings.options.calibrate:
            predictor = predictor.calibrated(job.validation, job.train, shared=prune)
        scores = {each: predictor.scores(problem.samples[each], prune=prune) for each in HELD_OUT}
        made_up = probe(model_graph, with_current=bool(problem.question.timing.current))
        fitted = Fitted.of(problem, predictor.probabilities(made_up), predictor.calibration)
        save_tensors(folder / f"{problem.name}.safetensors", estimator.save_state())
    fitted.save(folder / f"{problem.name}.fitted.safetensors")
    if isinstance(problem.task, LabelFile):
        problem.task.table.save(folder / f"{problem.name}{LABELS}")
    if not (folder / VECTORS).exists():
        save_vectors(estimator, model_graph.knowledge, folder / VECTORS)
    for_resampling(problem, scores["test"]).save(folder / f"{problem.name}.scores.safetensors")
    part = folder / "unfinished" / problem.name
    pq.write_table(prediction_table(problem, scores), part.with_suffix(".parquet"))
    thresholds = choose_thresholds(problem, scores["validation"])
    metrics = [
        r for split in HELD_OUT for r in metric_rows(problem, split, scores[split], thresholds)
    ]
    record = _record(job, thresholds)
    write_manifest(part.with_suffix(".json"), {"format": FORMAT, "metrics": metrics, **record})


def _record(job: TrainingJob, thresholds: Thresholds) -> TaskRecord:
    problem = job.problem
    task = type(problem.task)
    task_code = task_fingerprint(problem.task)
    task_class = f"{task.__module__}:{task.__qualname__}"
    can_import = task_code and names_a_class(task_class) and task.__module__ != "__main__"
    uses_links = problem.slices or problem.inputs.model_graph.preprocessing.links
    left_out, noted = problem.counts()
    return TaskRecord(
        fingerprint=problem.fingerprint,
        code=model_fingerprint(job.settings.architecture),
        task_class=task_class if can_import else None,
        task_code=task_code,
        definition=task.definition,
        taken=problem.labels.taken,
        inputs=list(problem.inputs.vocabulary.inputs),
        scoring=problem.labels.scoring,
        caveats=problem.caveats,
        labels=problem.labels.names,
        labels_are_codes=problem.labels.output == "multilabel"
        and problem.target.label_of_code is not None,
        thresholds=thresholds,
        samples={split: len(samples) for split, samples in problem.samples.items()},
        left_out=left_out,
        noted=noted,
        inferred_links=uses_links and not problem.cohort.about["facts"]["reasons"],
        pretraining=cast(PretrainingRecord | None, job.pretraining),
        epochs=[cast(EpochRecord, asdict(epoch)) for epoch in job.epochs],
        seconds=time.monotonic() - job.started,
    )


def _keep_graph(export: Export, folder: Path) -> None:
    """Hard links where the file system allows, since all runs of an export have the same graph."""
    for name in export.manifest["files"].keys() & GRAPH_FILES:
        try:
            os.link(export.path / name, folder / name)
        except OSError:
            with replacing(folder / name) as scratch:
                shutil.copyfile(export.path / name, scratch)
    write_manifest(folder / EXPORT_MANIFEST, export.manifest)


def _finish(folder: Path, names: list[str], export: Export, about: dict[str, Any]) -> None:
    unfinished = folder / "unfinished"
    tasks = {name: read_manifest(unfinished / f"{name}.json", "run", FORMAT) for name in names}
    parts = [unfinished / f"{name}.parquet" for name in names]
    with (
        replacing(folder / PREDICTIONS) as scratch,
        pq.ParquetWriter(scratch, pq.read_schema(parts[0]), compression="zstd") as writer,
    ):
        for part in parts:
            writer.write_table(pq.read_table(part))
    _keep_graph(export, folder)
    metrics = [row for task in tasks.values() for row in task.pop("metrics")]
    # Where tasks differ in their pretraining, the table shows the first; each task keeps its own.
    pretrainings = [task["pretraining"] for task in tasks.values() if task["pretraining"]]
    facts = {key: value for key, value in export.manifest.items() if key in _EXPORT_FACTS}
    versions = {name: version(name) for name in LIBRARIES}
    manifest = {
        "format": FORMAT,
        "created": now(),
        **about,
        "versions": {"python": platform.python_version()} | versions,
        "export": {"path": str(export.path)} | facts,
        "metrics": metrics + (pretrainings[0]["metrics"] if pretrainings else []),
        "tasks": tasks,
    }
    write_manifest(folder / "run.json", manifest)

"""From an export and settings to a finished run. A killed one goes on from its checkpoints."""

import logging
import platform
import re
import shutil
import time
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from kgtool.errors import KgtoolError
from kgtool.export.folder import Export
from kgtool.models.mmugl import Mmugl
from kgtool.models.model import Supervised
from kgtool.stored import fingerprint, now, read_manifest, replacing, write_manifest
from kgtool.training.architectures import build_model
from kgtool.training.checkpoint import save_tensors
from kgtool.training.cohort import Cohort
from kgtool.training.evaluation import held_out_scores, metric_rows, prediction_table
from kgtool.training.hardware import Hardware
from kgtool.training.pretraining import pretrain
from kgtool.training.problem import Problem
from kgtool.training.run import FORMAT, Run, open_run
from kgtool.training.samples import sample_counts
from kgtool.training.settings import Settings
from kgtool.training.tasks import UnsupportedTask
from kgtool.training.trainer import Trainer, seed_torch
from kgtool.workspace import Workspace

LIBRARIES = ("kgtool", "torch", "numpy")
EXPORT_FACTS = ("fingerprint", "dataset", "graph", "protocol", "order", "split", "loads")
logger = logging.getLogger(__name__)


def fit_run(
    export: Export,
    model: str,
    settings: dict[str, Settings],
    seed: int,
    hardware: Hardware,
    workspace: Workspace,
) -> Run:
    """Train each task in ``settings`` that the data supports. A finished run is reused."""
    settings = {
        task: replace(s, precision=hardware.precision(s.precision)) for task, s in settings.items()
    }
    about: dict[str, Any] = {
        "model": model,
        "seed": seed,
        "processes": hardware.processes,
        "settings": {task: asdict(chosen) for task, chosen in settings.items()},
    }
    digest = fingerprint([about, export.manifest["fingerprint"], version("kgtool")])
    name = re.sub(r"[^\w-]+", "-", f"{model}-{export.manifest['graph']}-seed{seed}-{digest[:8]}")
    problems, skipped = _problems(export, settings)
    folder = workspace.folder("runs") / name
    with hardware.working_in(folder):
        if hardware.agree((folder / "run.json").exists()):
            logger.info("This run is already finished.")
            (folder / "run.json").touch()  # it becomes the latest
        else:
            (folder / "unfinished").mkdir(exist_ok=True)
            for problem in problems:
                if not hardware.agree((folder / "unfinished" / f"{problem.name}.json").exists()):
                    _fit_task(problem, seed, hardware, folder, workspace.folder("pretraining"))
            if hardware.leads:
                about |= {
                    "id": name,
                    "fingerprint": digest,
                    "device": str(hardware.device),
                    "skipped": skipped,
                }
                _finish(folder, [problem.name for problem in problems], export, about)
    return open_run(folder)


def _problems(
    export: Export, settings: dict[str, Settings]
) -> tuple[list[Problem], dict[str, str]]:
    cohorts = {notes: Cohort(export, notes=notes) for notes in {s.notes for s in settings.values()}}
    problems, skipped = [], {}
    for task, chosen in settings.items():
        problem = Problem(task, cohorts[chosen.notes], chosen)
        try:
            _ = problem.target
            problems.append(problem)
        except UnsupportedTask as reason:
            skipped[task] = str(reason)
    if not problems:
        reasons = " ".join(f"{task}: {reason}." for task, reason in skipped.items())
        raise KgtoolError(f"This export cannot support {reasons}")
    return problems, skipped


def _fit_task(problem: Problem, seed: int, hardware: Hardware, folder: Path, cache: Path) -> None:
    settings, unfinished = problem.settings, folder / "unfinished"
    seed_torch(seed, problem.name)
    model = build_model(problem.cohort, problem.target, settings)
    pretraining = None
    if isinstance(model, Mmugl) and settings.pretraining.epochs:
        pretraining = pretrain(model.backbone, problem.cohort, settings, seed, hardware, cache)
    started, epochs = time.monotonic(), []
    objective = Supervised(model, problem.task.output).to(hardware.device)
    model.prepare()
    if any(weight.requires_grad for weight in model.parameters()):
        logger.info("Training %s on %s samples", problem.name, f"{len(problem.samples['train']):,}")
        trainer = Trainer(
            problem.stage(objective, hardware), settings.fine_tuning, hardware, settings.precision
        )
        epochs = trainer.fit(
            seed, unfinished / f"{problem.name}.safetensors", settings.checkpoint_seconds
        )
    if not hardware.leads:
        return
    scores = held_out_scores(objective, problem, hardware.device)
    save_tensors(folder / f"{problem.name}.safetensors", model.state_dict())
    pq.write_table(prediction_table(problem, scores), unfinished / f"{problem.name}.parquet")
    record = {
        "format": FORMAT,
        "labels": problem.task.labels,
        "samples": {split: len(samples) for split, samples in problem.samples.items()},
        **sample_counts(problem.cohort, problem.task),
        "pretraining": pretraining,
        "epochs": [asdict(epoch) for epoch in epochs],
        "metrics": metric_rows(problem, scores),
        "seconds": time.monotonic() - started,
    }
    write_manifest(unfinished / f"{problem.name}.json", record)


def _finish(folder: Path, names: list[str], export: Export, about: dict[str, Any]) -> None:
    unfinished = folder / "unfinished"
    tasks = {name: read_manifest(unfinished / f"{name}.json", "run", FORMAT) for name in names}
    parts = [unfinished / f"{name}.parquet" for name in names]
    with (
        replacing(folder / "predictions.parquet") as scratch,
        pq.ParquetWriter(scratch, pq.read_schema(parts[0]), compression="zstd") as writer,
    ):
        for part in parts:
            writer.write_table(pq.read_table(part))
    metrics = [row for task in tasks.values() for row in task.pop("metrics")]
    # Where tasks differ in their pretraining, the table shows the first; each task keeps its own.
    metrics += next(
        (task["pretraining"]["metrics"] for task in tasks.values() if task["pretraining"]), []
    )
    manifest = {
        "format": FORMAT,
        "created": now(),
        **about,
        "versions": {"python": platform.python_version()}
        | {name: version(name) for name in LIBRARIES},
        "export": {"path": str(export.path)}
        | {fact: export.manifest[fact] for fact in EXPORT_FACTS},
        "metrics": metrics,
        "tasks": tasks,
    }
    write_manifest(folder / "run.json", manifest)
    shutil.rmtree(unfinished)

"""From an export and settings to a finished run. A killed one goes on from its checkpoints."""

import logging
import platform
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import torch

from kgtool.data.export import Export
from kgtool.data.samples import sample_counts
from kgtool.errors import KgtoolError
from kgtool.evaluation.problem import Problem, make_problems
from kgtool.evaluation.results import (
    for_resampling,
    held_out_scores,
    metric_rows,
    prediction_table,
)
from kgtool.models.mmugl.model import Mmugl
from kgtool.models.model import Supervised
from kgtool.runs.run import FORMAT, VECTORS, Run, read_run
from kgtool.stored import fingerprint, now, read_manifest, replacing, write_manifest
from kgtool.tasks.task import UnsupportedTask
from kgtool.training.architectures import build_model
from kgtool.training.checkpoint import save_tensors
from kgtool.training.hardware import Hardware
from kgtool.training.pretraining import pretrain
from kgtool.training.provenance import code_fingerprint, running
from kgtool.training.settings import Settings
from kgtool.training.trainer import Trainer, seed_torch
from kgtool.workspace import Workspace

LIBRARIES = ("kgtool", "torch", "numpy")
EXPORT_FACTS = ("fingerprint", "dataset", "graph", "protocol", "order", "split", "loads")
logger = logging.getLogger(__name__)


def recipe(export: Export, task: str, settings: Settings, seed: int) -> str:
    """What a task's result follows from, on whichever hardware and under whichever name."""
    data = export.manifest["fingerprint"]
    return fingerprint([data, task, settings.record(), seed, code_fingerprint(settings)])


def fit_run(
    export: Export,
    model: str,
    settings: dict[str, Settings],
    seed: int,
    hardware: Hardware,
    workspace: Workspace,
) -> Run:
    """Train each task in ``settings`` that the data supports. A finished run is reused."""
    recipes = {task: recipe(export, task, chosen, seed) for task, chosen in settings.items()}
    about: dict[str, Any] = {
        "model": model,
        "seed": seed,
        "processes": hardware.processes,
        "precision": {task: hardware.precision(s.precision) for task, s in settings.items()},
        "recipes": recipes,
    }
    digest = fingerprint(about)
    about["settings"] = {task: asdict(chosen) for task, chosen in settings.items()}
    name = re.sub(r"[^\w-]+", "-", f"{model}-{export.manifest['graph']}-seed{seed}-{digest[:8]}")
    problems, skipped = _problems(export, settings)
    folder = workspace.folder("runs") / name
    with hardware.working_in(folder), _within_memory(hardware):
        if hardware.agree((folder / "run.json").exists()):
            logger.info("This run is already finished.")
        else:
            (folder / "unfinished").mkdir(exist_ok=True)
            for problem in problems:
                if not hardware.agree((folder / "unfinished" / f"{problem.name}.json").exists()):
                    cache = workspace.folder("pretraining")
                    with running(problem.settings) as code:
                        _fit_task(problem, seed, hardware, folder, cache, code)
            if hardware.leads:
                about |= {
                    "id": name,
                    "fingerprint": digest,
                    "device": str(hardware.device),
                    "device_description": hardware.description,
                    "skipped": skipped,
                }
                _finish(folder, [problem.name for problem in problems], export, about)
        if hardware.leads:
            shutil.rmtree(folder / "unfinished", ignore_errors=True)
    return read_run(folder)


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


def _problems(
    export: Export, settings: dict[str, Settings]
) -> tuple[list[Problem], dict[str, str]]:
    problems, skipped = [], {}
    for problem in make_problems(export, settings):
        try:
            _ = problem.target
            problems.append(problem)
        except UnsupportedTask as reason:
            skipped[problem.name] = str(reason)
    if not problems:
        reasons = " ".join(f"{task}: {reason}." for task, reason in skipped.items())
        raise UnsupportedTask(f"This export cannot support {reasons}")
    return problems, skipped


def _fit_task(
    problem: Problem, seed: int, hardware: Hardware, folder: Path, cache: Path, code: str
) -> None:
    settings, unfinished = problem.settings, folder / "unfinished"
    seed_torch(seed, problem.name)
    model = build_model(problem.cohort, problem.target, settings)
    pretraining = pretrain(model, problem.cohort, settings, seed, hardware, cache)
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
    if (
        isinstance(model, Mmugl)
        and settings.architecture == "mmugl"
        and not (folder / VECTORS).exists()
    ):
        _save_vectors(model, problem.cohort.export, folder / VECTORS)
    for_resampling(problem, scores["test"]).save(folder / f"{problem.name}.scores.safetensors")
    pq.write_table(prediction_table(problem, scores), unfinished / f"{problem.name}.parquet")
    record = {
        "format": FORMAT,
        "fingerprint": problem.fingerprint,
        "code": code,
        "scoring": problem.scoring_name,
        "caveats": problem.caveats,
        "labels": problem.task.labels,
        "samples": {split: len(samples) for split, samples in problem.samples.items()},
        **sample_counts(problem.cohort, problem.task),
        "inferred_links": (problem.cohort.with_links or settings.slices)
        and problem.cohort.links.inferred,
        "pretraining": pretraining,
        "epochs": [asdict(epoch) for epoch in epochs],
        "metrics": metric_rows(problem, scores),
        "seconds": time.monotonic() - started,
    }
    write_manifest(unfinished / f"{problem.name}.json", record)


@torch.no_grad()
def _save_vectors(model: Mmugl, export: Export, path: Path) -> None:
    """The known nodes' embeddings, less their mean, which would make all of them look alike."""
    concepts = model.backbone.concepts
    table = (concepts.table() if concepts.frozen is None else concepts.frozen)[: concepts.known]
    vectors = (table - table.mean(0)).half().cpu().numpy()
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    with replacing(path) as scratch:
        pq.write_table(
            pa.table({"key": export.graph.nodes["key"][: len(table)], "vector": column}), scratch
        )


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

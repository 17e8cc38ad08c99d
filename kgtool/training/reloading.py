"""A finished run's models, ready to score."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import safetensors.torch

from kgtool.errors import KgtoolError, require_choice
from kgtool.export.folder import Export, open_export
from kgtool.models.model import Supervised
from kgtool.training.architectures import build_model
from kgtool.training.config import changed
from kgtool.training.problem import Problem, make_problems
from kgtool.training.run import Run
from kgtool.training.settings import Settings
from kgtool.workspace import Workspace


def export_of(run: Run, path: str | os.PathLike[str] | None, workspace: Workspace) -> Export:
    """The run's export: at ``path``, where it was trained, or under its name in the workspace."""
    trained = Path(run.manifest["export"]["path"])
    if path is None and not (
        trained.is_dir() or (workspace.root / "exports" / trained.name).is_dir()
    ):
        raise KgtoolError(f"This run's export is no longer at {trained}. Give it with --export.")
    export = open_export(path or (trained if trained.is_dir() else trained.name), home=workspace)
    if export.manifest["fingerprint"] != run.manifest["export"]["fingerprint"]:
        raise KgtoolError(f"{export.path} is not the export that this run was trained on.")
    return export


def load_models(
    run: Run, tasks: Iterable[str], export: Export
) -> Iterator[tuple[Problem, Supervised]]:
    """Each task on the export, with its trained model on the CPU. They share one cohort."""
    about = run.manifest
    stored = {
        t: about["settings"][require_choice("trained task", t, about["tasks"])] for t in tasks
    }
    for problem in make_problems(export, {t: changed(Settings(), s) for t, s in stored.items()}):
        model = build_model(problem.cohort, problem.target, problem.settings)
        model.load_state_dict(safetensors.torch.load_file(run.path / f"{problem.name}.safetensors"))
        model.prepare()
        yield problem, Supervised(model, problem.task.output).eval()


def load_model(run: Run, task: str, export: Export) -> tuple[Problem, Supervised]:
    return next(load_models(run, [task], export))

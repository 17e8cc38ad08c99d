"""A finished run's models, ready to score."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import safetensors.torch
import torch

from kgtool.data.export import Export, open_export
from kgtool.data.samples import samples_of
from kgtool.errors import KgtoolError, require_choice
from kgtool.evaluation.problem import Problem, make_problems, predict
from kgtool.evaluation.results import score_table
from kgtool.models.model import Supervised
from kgtool.runs.run import Run
from kgtool.stored import reading
from kgtool.training.architectures import build_model
from kgtool.training.config import changed
from kgtool.training.provenance import code_fingerprint, is_users
from kgtool.training.settings import Settings
from kgtool.workspace import Workspace

CHECKED_SAMPLES = 64
TOLERANCE = 1e-3  # a GPU's scores are within 1e-5 of a CPU's


def export_of(run: Run, path: str | os.PathLike[str] | None, workspace: Workspace) -> Export:
    """The run's export: at ``path``, where it was trained, or under its name in the workspace."""
    trained = Path(run.manifest["export"]["path"])
    if path is None and not (
        trained.is_dir() or (workspace.path("exports") / trained.name).is_dir()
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
    settings = {task: _settings(run, task) for task in tasks}
    for problem in make_problems(export, settings):
        model = build_model(problem.cohort, problem.target, problem.settings)
        with reading(run.path / f"{problem.name}.safetensors") as path:
            weights = safetensors.torch.load_file(path)
        try:
            model.load_state_dict(weights)
        except RuntimeError as error:
            raise _other_model(run, "its weights no longer fit") from error
        model.prepare()
        yield problem, Supervised(model, problem.task.output).eval()


def require_same_scores(run: Run, tasks: Iterable[str], export: Export) -> None:
    """See that those ``tasks`` whose code may have changed still give the ``run``'s scores.

    A user's model always may, since it can read what no hash sees. ``export`` is the run's own.
    """

    def may_have_changed(task: str) -> bool:
        settings = _settings(run, task)
        trained = run.manifest["tasks"][task]["code"]
        return is_users(settings) or code_fingerprint(settings) != trained

    for problem, objective in load_models(run, filter(may_have_changed, tasks), export):
        held_out = np.flatnonzero(problem.task.eligible & (problem.cohort.split != "train"))
        samples = samples_of(problem.cohort, problem.task, held_out[:CHECKED_SAMPLES])
        scores = predict(objective, samples, torch.device("cpu"))
        now = score_table(problem, samples, scores, problem.cohort.split[samples.visit]).to_pandas()
        if now.empty:
            continue
        rows = [("task", "=", problem.name), ("visit", "in", now["visit"].unique().tolist())]
        with reading(run.path / "predictions.parquet") as path:
            both = pd.read_parquet(path, filters=rows).merge(now, on=["visit", "label"])
        moved = (both["score_x"] - both["score_y"]).abs().groupby(both["visit"]).max() > TOLERANCE
        # A few may differ because a later kgtool reads their times more strictly.
        if moved.mean() > 0.5:
            raise _other_model(run, "it no longer gives the run's scores")


def _settings(run: Run, task: str) -> Settings:
    require_choice("trained task", task, run.manifest["tasks"])
    settings: Settings = changed(Settings(), run.manifest["settings"][task])
    return settings


def _other_model(run: Run, sign: str) -> KgtoolError:
    return KgtoolError(
        f"The code of {run.manifest['model']} has changed since {run.path.name} was trained: "
        f"{sign}. Restore it, or train again."
    )


def load_model(run: Run, task: str, export: Export) -> tuple[Problem, Supervised]:
    return next(load_models(run, [task], export))

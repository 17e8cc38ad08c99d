"""A finished run's models, ready to score. They need nothing outside the run's folder."""

import logging
from collections.abc import Collection
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import safetensors.torch

from kgtool.data.export import Export, open_export
from kgtool.data.graph import Graph
from kgtool.data.model_graph import ModelGraph
from kgtool.data.preprocessing import Preprocessing
from kgtool.errors import KgtoolError, require_choice
from kgtool.evaluation.predictor import Predictor
from kgtool.evaluation.problem import target_of
from kgtool.export.extension import Reader
from kgtool.modalities import CODED, CORE
from kgtool.runs.contents import Contents, earlier_contents, stored_contents
from kgtool.runs.run import LABELS, Run
from kgtool.runs.task_model import TaskModel
from kgtool.stored import reading
from kgtool.tasks import TASKS, Task, task_named
from kgtool.tasks.condition import Condition
from kgtool.tasks.diagnosis import Diagnosis
from kgtool.tasks.label_file import LabelFile, LabelTable
from kgtool.tasks.medication import Medication
from kgtool.training.architectures import architecture_named
from kgtool.training.provenance import task_fingerprint
from kgtool.training.settings import Settings
from kgtool.workspace import File, Workspace

TOLERANCE = 1e-3  # a GPU's scores are within 1e-5 of a CPU's
logger = logging.getLogger(__name__)


class LoadedRun:
    """A run with its graph.

    Args:
        run: A finished one.
        workspace: Where its export may be, under its name.
        export: The folder of that export, if it has been moved.
    """

    def __init__(self, run: Run, workspace: Workspace, export: File | None = None) -> None:
        self.run = run
        self._workspace = workspace
        self._given = None if export is None else open_export(export, home=workspace)
        if self._given and not self._is_own(self._given):
            raise KgtoolError(f"{self._given.path} is not the export that this run was trained on.")
        self.contents: Contents = (
            stored_contents(run) if run.manifest["format"] >= 3 else self._migrated()
        )
        self._task = cache(self._task_class)
        self._model_graphs: dict[object, ModelGraph] = {}

    @cached_property
    def export(self) -> Export | None:
        """The run's export, if it is here. It says which patients the run was trained on."""
        if self._given:
            return self._given
        trained = Path(self.run.manifest["export"]["path"])
        for folder in (trained, self._workspace.path("exports") / trained.name):
            if (folder / "manifest.json").is_file() and self._is_own(
                found := open_export(folder, home=self._workspace)
            ):
                return found
        return None

    def settings(self, task: str) -> Settings:
        """Those that a ``task`` was trained with."""
        manifest = self.run.manifest
        kind = self._task(require_choice("trained task", task, manifest["tasks"]))
        values = manifest["settings"][task]
        return Settings.of(architecture_named(values["architecture"]), kind, values)

    def model(self, task: str, graph: Graph | None = None) -> TaskModel:
        """That of a ``task``, on the run's graph or on a ``graph`` that extends it."""
        settings = self.settings(task)
        record = self.run.manifest["tasks"][task]
        if task_fingerprint(settings.task) != record["task_code"]:
            logger.warning("The code of the task %s may have changed since it was trained.", task)
        fitted, probe = self.contents.task(settings)
        model_graph = self._model_graph(graph or self.contents.graph, fitted.preprocessing)
        target = target_of(
            settings.task,
            model_graph,
            output=fitted.output,
            prior=fitted.prior,
            current=fitted.current,
            ordered=self.contents.about["order"] == "time",
        )
        estimator = settings.build(model_graph.knowledge, target)
        with reading(self.run.path / f"{task}.safetensors") as path:
            state = safetensors.torch.load_file(path)
        try:
            estimator.load_state(state)
        except (KeyError, RuntimeError) as error:
            raise self._changed("its weights no longer fit") from error
        predictor = Predictor(estimator, target, fitted.calibration)
        if len(fitted.probe_scores):
            moved = (predictor.probabilities(probe(model_graph)) - fitted.probe_scores).abs()
            # A few of an old run's may differ, because kgtool now reads their times more strictly.
            if np.mean((moved > TOLERANCE).any(1).numpy()) >= 0.5:
                raise self._changed("it no longer gives the run's scores")
        return TaskModel(settings, record["labels"], model_graph, predictor)

    def reader(self, tasks: Collection[str]) -> Reader:
        """What reads patients from the database for these ``tasks``."""
        inputs = {name for task in tasks for name in self.settings(task).options.inputs}
        records = [self.run.manifest["tasks"][task] for task in tasks]
        # The outcome of a user's task may be a code that its model does not read.
        has_own = any(
            each["task_code"] or "condition" in (each["definition"] or {}) for each in records
        )
        return Reader(
            about=self.contents.about,
            graph=self.contents.graph,
            inputs=inputs,
            outcomes=[modality.name for modality in CODED.values()] if has_own else CORE,
            export=self.export,
            label_frequencies=self._label_frequencies,
        )

    def _label_frequencies(self) -> dict[str, float]:
        frequencies: dict[str, float] = {}
        for task, record in self.run.manifest["tasks"].items():
            if task in (Medication.name, Diagnosis.name) and not record["definition"]:
                prior = self.contents.task(self.settings(task))[0].prior
                frequencies |= zip(record["labels"], prior.tolist(), strict=True)
        return frequencies

    def has_labels(self, task: str) -> bool:
        """Whether a ``task`` can be scored as it was trained. Its label file may be absent."""
        kind = self._task(task)
        return not issubclass(kind, LabelFile) or not kind.table.rows.empty

    def _task_class(self, task: str) -> type[Task]:
        record = self.run.manifest["tasks"][task]
        definition = record["definition"] or {}
        if "condition" in definition:
            return Condition.of(task, definition["condition"])
        if "label_file" in definition:
            file = self.run.path / f"{task}{LABELS}"
            table = LabelTable.load(file) if file.exists() else LabelTable.of_times([])
            return LabelFile.of(task, table, definition)
        if task not in TASKS and not record["task_class"]:
            raise KgtoolError(
                f"This run has the task {task}. Give its class to kgtool.register_task first."
            )
        return TASKS[task] if task in TASKS else task_named(record["task_class"] or task)

    def _model_graph(self, graph: Graph, preprocessing: Preprocessing) -> ModelGraph:
        """Tasks that read the same share it, and with it the standardised names."""
        if any(each.whole is not graph for each in self._model_graphs.values()):
            self._model_graphs.clear()
        key = preprocessing.inputs, len(preprocessing.dropped_nodes), preprocessing.links
        if key not in self._model_graphs:
            self._model_graphs[key] = ModelGraph(graph, preprocessing)
        return self._model_graphs[key]

    def _migrated(self) -> Contents:
        if self.export is None:
            raise KgtoolError(
                f"This run is from an earlier kgtool, and so needs its export, which is no longer "
                f"at {self.run.manifest['export']['path']}. Give it with --export."
            )
        return earlier_contents(self.run, self.export)

    def _is_own(self, export: Export) -> bool:
        return export.manifest["fingerprint"] == self.run.manifest["export"]["fingerprint"]

    def _changed(self, sign: str) -> KgtoolError:
        return KgtoolError(
            f"The code of {self.run.manifest['model']} has changed since {self.run.path.name} was "
            f"trained: {sign}. Restore it, or train again."
        )

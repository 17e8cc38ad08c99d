"""A finished run's models, ready to score. They need nothing outside the run's folder."""

import logging
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import safetensors.torch
import scipy.sparse

from kgtool.data.cohort import Cohort
from kgtool.data.export import Export, open_export
from kgtool.data.graph import Graph
from kgtool.data.inputs import Inputs
from kgtool.data.model_graph import ModelGraph
from kgtool.data.preprocessing import Preprocessing
from kgtool.data.samples import Samples, samples_of
from kgtool.errors import KgtoolError, require_choice
from kgtool.evaluation.predictor import Predictor
from kgtool.evaluation.problem import target_of
from kgtool.ragged import Array
from kgtool.runs.contents import Contents, earlier_contents, stored_contents
from kgtool.runs.manifest import FORMAT
from kgtool.runs.run import Run
from kgtool.stored import reading
from kgtool.tasks import TASKS, task_named
from kgtool.tasks.question import Question
from kgtool.training.architectures import architecture_named
from kgtool.training.provenance import task_fingerprint
from kgtool.training.settings import Settings
from kgtool.workspace import File, Workspace

TOLERANCE = 1e-3  # a GPU's scores are within 1e-5 of a CPU's
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TaskModel:
    """One task's trained model, on the CPU."""

    settings: Settings
    labels: list[str]
    model_graph: ModelGraph
    predictor: Predictor

    def samples(self, cohort: Cohort, visit: Array) -> Samples:
        """Those for the rows ``visit`` of a ``cohort`` on the model's graph, unlabelled."""
        timing = Question(self.settings.task, cohort).timing
        unknown = scipy.sparse.csr_array((len(cohort), len(self.labels)), dtype=bool)
        return samples_of(Inputs(cohort, self.model_graph), timing, unknown, visit)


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
            stored_contents(run) if run.manifest["format"] == FORMAT else self._migrated()
        )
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
        record = manifest["tasks"][require_choice("trained task", task, manifest["tasks"])]
        if task not in TASKS and not record["task_class"]:
            raise KgtoolError(
                f"This run has the task {task}. Give its class to kgtool.register_task first."
            )
        kind = TASKS[task] if task in TASKS else task_named(record["task_class"] or task)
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
        predictor = Predictor(estimator, target)
        if len(fitted.probe_scores):
            moved = (predictor.probabilities(probe(model_graph)) - fitted.probe_scores).abs()
            # A few of an old run's may differ, because kgtool now reads their times more strictly.
            if np.mean((moved > TOLERANCE).any(1).numpy()) >= 0.5:
                raise self._changed("it no longer gives the run's scores")
        return TaskModel(settings, record["labels"], model_graph, predictor)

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

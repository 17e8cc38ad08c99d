"""One task's trained model, and its samples on any cohort."""

from dataclasses import dataclass, replace

import pandas as pd
import scipy.sparse

from kgtool.data.cohort import Cohort
from kgtool.data.inputs import Inputs
from kgtool.data.model_graph import ModelGraph
from kgtool.data.samples import Samples, samples_of
from kgtool.evaluation.predictor import Predictor
from kgtool.ragged import Array
from kgtool.tasks.label_file import LabelFile, LabelTable
from kgtool.tasks.question import Question
from kgtool.training.settings import Settings


@dataclass(frozen=True)
class TaskModel:
    """It is on the CPU."""

    settings: Settings
    labels: list[str]
    model_graph: ModelGraph
    predictor: Predictor

    def with_table(self, table: LabelTable | None = None, *, present: bool = False) -> "TaskModel":
        """If its task is a label file: for any other ``table``, and maybe the ``present`` too."""
        task = self.settings.task
        if not isinstance(task, LabelFile):
            return self
        kind = LabelFile.of(task.name, table or task.table, task.definition, present)
        return replace(self, settings=replace(self.settings, task=kind()))

    def to_predict(self, given: LabelTable | None, *, is_own: bool) -> "TaskModel":
        """At the ``given`` times; or else now, and at its file's if the dataset ``is_own``."""
        if given:
            unlabelled = given.rows.assign(label=pd.Series(dtype="str"))
            return self.with_table(replace(given, rows=unlabelled))
        return self.with_table(None if is_own else LabelTable.of_times([]), present=True)

    def question(self, cohort: Cohort) -> Question:
        """Its task on a ``cohort`` that has the model's graph."""
        return Question(self.settings.task, cohort, self.predictor.target.current)

    def samples(self, question: Question, point: Array) -> Samples:
        """Those for the rows ``point`` of its ``question``, unlabelled."""
        unknown = scipy.sparse.csr_array((len(question), len(self.labels)), dtype=bool)
        inputs = Inputs(question.cohort, self.model_graph)
        return samples_of(inputs, question.timing, unknown, point)

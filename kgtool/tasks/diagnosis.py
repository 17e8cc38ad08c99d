"""The task ``diagnosis``."""

from dataclasses import replace

from kgtool.data.cohort import Cohort
from kgtool.data.graph import Graph
from kgtool.ragged import Array
from kgtool.tasks.code_labels import code_labels, labels_among
from kgtool.tasks.labels import Labels
from kgtool.tasks.rules import not_a_next_visit, without_diagnoses
from kgtool.tasks.task import Task


class Diagnosis(Task):
    """A visit's diagnoses, from the earlier visits."""

    name = "diagnosis"
    needs_dates = False

    def prediction_time(self, cohort: Cohort) -> Array:
        return cohort.admitted

    def current(self, cohort: Cohort) -> tuple[str, ...]:
        return ()

    def left_out(self, cohort: Cohort) -> dict[str, Array]:
        return not_a_next_visit(cohort)

    def predictable(self, cohort: Cohort) -> Array:
        return ~cohort.is_first

    def label_of_code(self, graph: Graph) -> Array:
        return labels_among(graph, "diagnoses")[1]

    def labels(self, cohort: Cohort) -> Labels:
        labels = code_labels(cohort, "diagnoses", "ranking")
        return replace(labels, unscorable=without_diagnoses(cohort) | labels.unscorable)

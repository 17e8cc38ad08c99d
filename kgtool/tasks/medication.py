"""The task ``medication``."""

from dataclasses import replace

from kgtool.data.cohort import Cohort
from kgtool.data.graph import Graph
from kgtool.data.order_dates import DAY
from kgtool.ragged import Array
from kgtool.tasks.code_labels import code_labels, labels_among
from kgtool.tasks.labels import Labels
from kgtool.tasks.rules import without_diagnoses
from kgtool.tasks.task import FIRST_VISIT, Task, UnsupportedTask

DATED_ORDERS = (
    "Orders have a date but no time, so the first day's drugs are those that certainly began "
    "within 24 hours: those dated on the day of admission, and all of a stay that was over by then."
)


class Medication(Task):
    """A visit's drug classes, from its diagnoses and the earlier visits."""

    name = "medication"
    needs_dates = False

    first_day_drugs: bool = False

    def prediction_time(self, cohort: Cohort) -> Array:
        return cohort.admitted

    def current(self, cohort: Cohort) -> tuple[str, ...]:
        return ("diagnoses",)

    def uncut(self, cohort: Cohort) -> tuple[str, ...]:
        """Medication reads all discharge diagnoses, whatever the prediction time."""
        return ("diagnoses",)

    def left_out(self, cohort: Cohort) -> dict[str, Array]:
        return {FIRST_VISIT: cohort.is_first}

    def predictable(self, cohort: Cohort) -> Array:
        return ~cohort.is_first & (cohort.events("diagnoses").sizes > 0)

    def label_of_code(self, graph: Graph) -> Array:
        return labels_among(graph, "drugs")[1]

    def labels(self, cohort: Cohort) -> Labels:
        orders = cohort.about["orders"]
        if 2 * orders["mapped"] < orders["coded"]:
            raise UnsupportedTask(
                f"only {orders['mapped']:,} of {orders['coded']:,} coded drug orders have a class, "
                "which is under half; load UMLS or a --drug-map, and export again"
            )
        is_cut = self.first_day_drugs and not cohort.about["facts"]["first_day_orders"]
        labels = code_labels(cohort, "drugs", "set", cohort.admitted + DAY - 1 if is_cut else None)
        return replace(
            labels,
            unscorable=without_diagnoses(cohort) | labels.unscorable,
            caveats=(DATED_ORDERS,) if is_cut and orders.get("dates_only") else (),
        )

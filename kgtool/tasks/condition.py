"""A condition as a task: whether one of a set of codes will be recorded."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import scipy.sparse

from kgtool.data.cohort import Cohort
from kgtool.data.events import FOREVER
from kgtool.data.graph import Graph
from kgtool.data.order_dates import DAY
from kgtool.errors import KgtoolError, require_choice
from kgtool.modalities import CODED
from kgtool.options import Amount, Options, validated
from kgtool.ragged import Array, offsets, owners, ranges
from kgtool.tasks.code_labels import coded_like
from kgtool.tasks.code_sets import CodeSet
from kgtool.tasks.labels import Labels
from kgtool.tasks.rules import censored, not_a_next_visit, without_diagnoses
from kgtool.tasks.task import EVERY_MODALITY, Task, UnsupportedTask, any_of, require_follow_up

OTHER_SYSTEM = "coded in a system in which the condition has no code"
HAD_IT = "had the condition before"
UNRECORDED = (
    "In {}, a patient without a visit within the horizon counts as free of the condition. "
    "Keep the horizon within the dataset's follow-up."
)


class _File(Options):
    codes: tuple[str, ...] = ()
    concepts: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    horizon_days: Amount | None = None
    first_onset: bool = False


class Condition(Task):
    """Whether a visit has the condition, from the earlier visits.

    With ``horizon_days`` it is predicted at each discharge instead: whether a visit that begins
    within so many days has it. With ``first_onset``, only for patients who have not had it.

    Attributes:
        title: What a yes is called.
        code_set: What counts as the condition.
    """

    title: ClassVar[str]
    code_set: ClassVar[CodeSet]
    needs_dates = False

    horizon_days: Amount | None = None
    first_onset: bool = False

    @staticmethod
    def of(name: str, values: dict[str, Any]) -> type["Condition"]:
        """The task with this ``name``, from the ``values`` of its file."""
        for key in values:
            require_choice("key of a condition", key, _File.model_fields)
        listed = {key: [value] for key, value in values.items() if isinstance(value, str)}
        given = validated(_File, values | listed, f"In the condition {name},")
        if not (given.codes or given.concepts):
            raise KgtoolError(f'The condition {name} names nothing. Give codes = ["ICD10CM:N17"].')

        class Defined(Condition):
            horizon_days: Amount | None = given.horizon_days
            first_onset: bool = given.first_onset

        Defined.name = Defined.title = name
        Defined.code_set = CodeSet(given.codes, given.concepts, given.exclude)
        Defined.definition = {"condition": given.model_dump(mode="json")}
        return Defined

    @property
    def needs_order(self) -> bool:
        return self.first_onset

    def prediction_time(self, cohort: Cohort) -> Array:
        return cohort.admitted if self.horizon is None else cohort.discharged

    def current(self, cohort: Cohort) -> tuple[str, ...]:
        return () if self.horizon is None else EVERY_MODALITY

    def left_out(self, cohort: Cohort) -> dict[str, Array]:
        rules = not_a_next_visit(cohort)
        if self.horizon is not None:
            is_dead = cohort.died | (cohort.death <= cohort.discharged)
            rules = {"no discharge time": cohort.undischarged, "died in the stay": is_dead}
        return rules | self._prevalent(cohort)

    def predictable(self, cohort: Cohort) -> Array:
        if self.horizon is not None:
            return super().predictable(cohort)
        return ~(cohort.is_first | any_of(self._prevalent(cohort), len(cohort)))

    def label_of_code(self, graph: Graph) -> Array | None:
        return None if self.first_onset else np.where(self.code_set.taken(graph).notna(), 0, 1)

    def labels(self, cohort: Cohort) -> Labels:
        taken = self.code_set.taken(cohort.graph)
        caveats = self._checked(cohort, taken)
        labels = self._answers(cohort)
        codes = cohort.graph.codes.assign(reason=taken).dropna(subset="reason").sort_values("key")
        listed: list[Any] = codes[["key", "name", "reason"]].to_dict("records")
        return replace(labels, taken=listed, caveats=(*labels.caveats, *caveats))

    def known_from(self, cohort: Cohort) -> Array:
        """When each visit of the ``cohort`` first shows the condition, or later than any time."""
        is_taken = self.code_set.taken(cohort.graph).notna().to_numpy()
        time = np.full(len(cohort), 2 * FOREVER)
        for modality in CODED.values():
            events = cohort.events(modality.name)
            own = events.only(is_taken[events.index])
            np.minimum.at(time, own.visit, own.time)
        return time

    def _answers(self, cohort: Cohort) -> Labels:
        known = self.known_from(cohort)
        has_it = known <= FOREVER
        other_system = self._in_other_systems(cohort)
        if self.horizon is None:
            so_far = offsets(has_it)
            is_new = so_far[:-1] == so_far[cohort.first]
            groups = {"subgroups": {"new onset": is_new}, "strata": {"known disease": ~is_new}}
            return Labels.binary(
                self.title,
                has_it,
                unscorable=without_diagnoses(cohort) | {OTHER_SYSTEM: other_system},
                **({} if self.first_onset else groups | {"known_history": True}),
            )
        require_follow_up(cohort)
        now = cohort.discharged
        end = now + self.horizon * DAY
        point, other = _pairs(cohort, has_it)
        comes = (known[other] > now[point]) & (cohort.admitted[other] < end[point])
        truth = np.bincount(point[comes], minlength=len(cohort)) > 0
        point, other = _pairs(cohort, other_system)
        is_read = (cohort.admitted[other] < end[point]) & ((other >= point) | self.first_onset)
        recorded = scipy.sparse.csr_array((known <= now)[:, None])
        return Labels.binary(
            f"{self.title} within {self.horizon:g} days",
            truth,
            unscorable={
                "discharge before admission": cohort.flagged("negative-stay"),
                OTHER_SYSTEM: np.bincount(point[is_read], minlength=len(cohort)) > 0,
                **censored(cohort, self.horizon),
            },
            noted={"deaths within the horizon": cohort.death < end},
            recorded=None if self.first_onset else recorded,
            caveats=(UNRECORDED.format(self.name),),
        )

    def _prevalent(self, cohort: Cohort) -> dict[str, Array]:
        """With ``first_onset``, the visits at whose prediction the condition is on record."""
        if not self.first_onset:
            return {}
        known = self.known_from(cohort)
        point, other = _pairs(cohort, known <= FOREVER)
        is_past = known[other] <= self.prediction_time(cohort)[point]
        if self.horizon is None:  # a visit of one day ends when it begins
            is_past &= other < point
        return {HAD_IT: np.bincount(point[is_past], minlength=len(cohort)) > 0}

    def _in_other_systems(self, cohort: Cohort) -> Array:
        """The visits whose codes cannot deny the condition, as ICD-10 cannot an ICD-9 code."""
        codes = cohort.graph.codes
        is_taken = self.code_set.taken(cohort.graph).notna().to_numpy()
        found = np.zeros(len(cohort), bool)
        for kind, modality in CODED.items():
            own = is_taken & (codes["kind"] == kind).to_numpy()
            is_known = own & codes["known"].to_numpy()
            applies = np.where(cohort.split == "test", own.any(), is_known.any())
            if applies.any():
                events = cohort.events(modality.name)
                fits = coded_like(cohort, events, own, self.code_set.systems)
                found |= applies & ~fits & (events.sizes > 0)
        return found

    def _checked(self, cohort: Cohort, taken: "pd.Series[str]") -> tuple[str, ...]:
        """Refuse a condition that no patient has. Returns a caveat on names that match nothing."""
        unmatched = ", ".join(self.code_set.unmatched(cohort.graph)) if self.definition else ""
        if taken.isna().all():
            nothing = f", and nothing matches {unmatched}" if unmatched else ""
            raise UnsupportedTask(f"no patient has a code of this condition{nothing}")
        return (f"In {self.name}, no code in use matches {unmatched}.",) if unmatched else ()


def _pairs(cohort: Cohort, chosen: Array) -> tuple[Array, Array]:
    """Every visit, beside each of the ``chosen`` visits of the same patient."""
    other = np.flatnonzero(chosen)
    sizes = (cohort.end - cohort.first)[other]
    return ranges(cohort.first[other], sizes), other[owners(sizes)]

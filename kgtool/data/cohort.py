"""Patients' whole records as arrays, which tasks take their times and labels from."""

import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kgtool.data.events import FOREVER, Events
from kgtool.data.export import Export
from kgtool.data.graph import Graph
from kgtool.data.manifest import ExportManifest
from kgtool.data.order_dates import DAY
from kgtool.data.visits import FAR_FUTURE, UPCOMING, seconds, tokens_of
from kgtool.modalities import MODALITIES
from kgtool.ragged import Array, offsets, owners


class LabelSet(NamedTuple):
    """What a trained model predicts, as in ``kgtool.Labels``."""

    output: str
    names: list[str]
    scoring: str


class Cohort:
    """Arrays with one entry per visit. A patient's visits are together, and in order.

    Times are seconds since 1970. Without dates, each visit and each gap lasts one second.

    Args:
        graph: The codes and concepts that the visits name.
        visits: As in an export.
        about: That export's manifest.

    Attributes:
        patient: A number for each patient.
        first: The row of the patient's first visit. In eICU, of the first in this hospital stay.
        end: The row after the last such visit.
        split: ``train``, ``validation`` or ``test``.
        admitted: The time of the admission.
        discharged: That of the discharge. Without one: the next admission, or ``FOREVER``.
        undischarged: Whether the discharge is not recorded.
        death: The time of the patient's death, or ``FOREVER``.
        died: Whether they died in this stay.
        entry: When the patient joined the cohort, if its query says. Otherwise before any date.
        strict: Whether the protocol is ``strict``.
        ordered: Whether visits are in the order of time.
        label_set: Where a finished run is scored, what it has learned to predict.
    """

    def __init__(self, graph: Graph, visits: pa.Table, about: ExportManifest) -> None:
        self.graph = graph
        self.visits = visits
        self.about = about
        self.strict = about["protocol"] == "strict"
        self.ordered = about["order"] == "time"
        self.patient: Array = pd.factorize(visits["patient"].to_pandas())[0]
        is_new = (np.diff(self.patient, prepend=-1) != 0) | self.flagged("new-episode")
        episode = np.cumsum(is_new) - 1
        starts = offsets(np.bincount(episode))
        self.first: Array = starts[episode]
        self.end: Array = starts[episode + 1]
        self.split: Array = np.asarray(visits["split"])
        self.admitted = seconds(visits["admitted"], 2 * (np.arange(len(visits)) - self.first))
        self.undischarged: Array = np.asarray(
            pc.and_(visits["admitted"].is_valid(), visits["discharged"].is_null())
        )
        following = np.where(self.is_last, FOREVER, np.roll(self.admitted, -1))
        latest = np.where(self.undischarged, following, self.admitted + 1)
        self.discharged = seconds(visits["discharged"], latest)
        self.death = seconds(visits["death"], FOREVER)
        self.died: Array = np.asarray(visits["died"])
        self.entry = seconds(visits["entry"], -FOREVER)
        self.label_set: LabelSet | None = None
        self._events: dict[str, Events] = {}

    @classmethod
    def of(cls, export: Export) -> "Cohort":
        """All the visits of an ``export``."""
        return cls(export.graph, export.visits, export.manifest)

    def for_run(self, label_set: LabelSet) -> "Cohort":
        """The same patients, for a model that was trained on this ``label_set``."""
        cohort = copy.copy(self)
        cohort.label_set = label_set
        return cohort

    def __len__(self) -> int:
        return len(self.patient)

    @property
    def is_first(self) -> Array:
        return np.asarray(self.first == np.arange(len(self)))

    @property
    def is_last(self) -> Array:
        return np.asarray(self.end - 1 == np.arange(len(self)))

    @property
    def charted(self) -> tuple[str, ...]:
        """The modalities of which something can be known before the discharge."""
        codes = self.about["facts"]["charted_codes"]
        return tuple(name for name, each in MODALITIES.items() if codes or not each.billed)

    @cached_property
    def is_upcoming(self) -> Array:
        """The empty visits that ``predict`` adds for each living patient's next one."""
        return self.flagged(UPCOMING)

    @cached_property
    def last_recorded(self) -> Array:
        """The latest time that is recorded in each visit, or in one before it of the patient."""
        latest = np.where(self.undischarged, self.admitted, self.discharged).clip(min=self.admitted)
        for name in MODALITIES:
            events = self.events(name)
            np.maximum.at(
                latest, events.visit, np.where(events.time < FAR_FUTURE, events.time, -FOREVER)
            )
        return np.asarray(pd.Series(latest).groupby(self.first).cummax())

    def seen_until(self, time: Array) -> Array:
        """The last moment that a user's ``time`` includes.

        Records without a clock are at the end of their day. So where the dataset has only dates,
        a date includes its own records. Elsewhere midnight is that instant.
        """
        is_date = (time % DAY == 0) & self.about.get("dates_only", False)
        return np.where(is_date, time + DAY - 1, time)

    def flagged(self, flag: str) -> Array:
        """The visits that have a ``flag``, such as ``organ-donor``."""
        flags = self.visits["flags"]
        rows = pc.list_parent_indices(flags).filter(pc.equal(pc.list_flatten(flags), flag))
        return np.isin(np.arange(len(self)), np.asarray(rows))

    def has_code(self, modality: str, pattern: str) -> Array:
        """The visits with a code of this ``modality`` whose key starts as the regex ``pattern``."""
        events = self.events(modality)
        matches = self.graph.codes["key"].str.match(pattern).to_numpy()
        return np.bincount(events.visit, matches[events.index], len(self)) > 0

    def events(self, modality: str) -> Events:
        """All tokens of a ``modality``. One without a time is known from the discharge."""
        if modality not in self._events:
            self._events[modality] = self._read_events(modality)
            pa.default_memory_pool().release_unused()
        return self._events[modality]

    def listed(self, modality: str) -> Array:
        """How many tokens of a ``modality`` each visit lists itself.

        Those come first, before any diagnoses that are known only as the reason for a treatment.
        """
        events = self.events(modality)
        implied = self._implied(modality)
        if implied is None:
            return events.sizes
        return np.bincount(events.visit[~implied], minlength=len(self))

    def _implied(self, modality: str) -> Array | None:
        if modality != "diagnoses" or "implied" not in self.visits.column_names:
            return None
        return np.asarray(pc.list_flatten(self.visits["implied"]))

    def _read_events(self, name: str) -> Events:
        modality = MODALITIES[name]
        index, sizes = tokens_of(self.graph, self.visits, modality)
        discharged = np.repeat(self.discharged, sizes)
        times = seconds(pc.list_flatten(self.visits[modality.times]), discharged)
        if name not in self.charted:
            times = np.maximum(times, discharged)
        if (implied := self._implied(name)) is not None:
            index = index[np.lexsort((implied, owners(sizes)))]
        attributes = {
            column: np.asarray(pc.list_flatten(self.visits[column]))
            for column in modality.attributes
        }
        return Events.of(index, sizes, times, **attributes)

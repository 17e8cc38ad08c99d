"""A cohort as one model reads it."""

from dataclasses import replace

import numpy as np
import torch

from kgtool.data.cohort import Cohort
from kgtool.data.events import FOREVER, Events
from kgtool.data.links import Links
from kgtool.data.model_graph import ModelGraph
from kgtool.data.order_dates import DAY
from kgtool.modalities import CORE, FEATURES, MODALITIES
from kgtool.models.bags import Bags
from kgtool.models.batch import Visits
from kgtool.ragged import Array, offsets, ranges


class Inputs:
    """The model's modalities and features of every visit, in the numbering of its own graph.

    A *view* of a visit is a row of numbers: the visit, and then how many tokens of each of the
    model's modalities can be seen.

    Args:
        cohort: The patients.
        model_graph: The model's part of the cohort's graph.
    """

    def __init__(self, cohort: Cohort, model_graph: ModelGraph) -> None:
        self.cohort = cohort
        self.model_graph = model_graph
        self.vocabulary = model_graph.vocabulary
        self.events = {name: self._events(name) for name in self.vocabulary.modalities}
        columns = [np.zeros((len(cohort), 0))]
        for name, feature in FEATURES.items():
            if name in self.vocabulary.inputs:
                columns.append(feature.encode(np.asarray(cohort.visits[name])))
        self.features: Array = np.hstack(columns).astype(np.float32)
        is_timed = cohort.ordered & ~cohort.is_first
        days = np.diff(cohort.admitted, prepend=0) / DAY
        self._elapsed = np.where(is_timed, days, 0).astype(np.float32)
        preprocessing = model_graph.preprocessing
        can_link = preprocessing.links and set(CORE) <= set(preprocessing.inputs)
        self._links = Links.of(cohort, preprocessing.lift) if can_link else None

    def column(self, modality: str) -> int:
        """The place of a ``modality`` in a view."""
        return 1 + list(self.events).index(modality)

    def views(self, visit: Array, time: Array | None = None) -> Array:
        """What was known of each ``visit`` at its ``time``, or in the end."""
        time = np.full(len(visit), FOREVER) if time is None else time
        sizes = [events.known_by(visit, time) for events in self.events.values()]
        return np.stack([visit, *sizes], axis=1)

    def visits(self, views: Array) -> Visits:
        """The tensors of these ``views``."""
        visit = views[:, 0]
        bags = {}
        for name, events in self.events.items():
            sizes = views[:, self.column(name)]
            tokens = events.first(visit, sizes)
            attributes = {key: values[tokens] for key, values in events.attributes.items()}
            bags[name] = Bags.of(events.index[tokens], sizes, **attributes)
        reasons = self._reasons(views) if self.model_graph.preprocessing.links else None
        return Visits(bags, torch.from_numpy(self._elapsed[visit]), reasons)

    def _reasons(self, views: Array) -> Bags:
        """One bag per drug token, of those of its reasons that the view shows."""
        diagnoses = views[:, self.column("diagnoses")]
        drugs = views[:, self.column("drugs")]
        tokens = self.events["drugs"].first(views[:, 0], drugs)
        if self._links is None:
            return Bags.of(tokens[:0], np.zeros_like(tokens))
        sizes = self._links.ptr[tokens + 1] - self._links.ptr[tokens]
        place = self._links.place[ranges(self._links.ptr[tokens], sizes)]
        view = np.repeat(np.repeat(np.arange(len(views)), drugs), sizes)
        shown = place < diagnoses[view]
        rows = offsets(diagnoses)[view] + place
        return Bags.of(rows[shown], np.diff(offsets(shown)[offsets(sizes)]))

    def _events(self, name: str) -> Events:
        if name not in self.vocabulary.inputs:
            nothing = np.zeros(0, np.int64)
            return Events.of(nothing, np.zeros(len(self.cohort), np.int64), nothing)
        events = self.cohort.events(name)
        row = self.model_graph.code_row if MODALITIES[name].kind else self.model_graph.node_row
        if np.array_equal(row, np.arange(len(row))):
            return events
        events = replace(events, index=row[events.index])
        return events.only(events.index >= 0) if (row < 0).any() else events

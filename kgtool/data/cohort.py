"""An export's visits as arrays, and batches cut from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import torch

from kgtool.data.export import Edges, Export, Tokens
from kgtool.data.links import Links
from kgtool.models.batch import Bags, Visits, Vocabulary
from kgtool.ragged import Array, offsets, owners, ranges

FOREVER = 2**39  # seconds; later than any date


@dataclass(frozen=True)
class Events:
    """One modality of all visits, each visit's in the order in which they became known."""

    index: Array
    ptr: Array
    moments: Array
    negated: Array | None = None

    @classmethod
    def timed(cls, tokens: Tokens, times: Array, negated: Array | None = None) -> "Events":
        moments = _moment(owners(np.diff(tokens.ptr)), times)
        order = np.argsort(moments, kind="stable")
        polarity = None if negated is None else negated[order]
        return cls(tokens.index[order], tokens.ptr, moments[order], polarity)

    @property
    def visit(self) -> Array:
        """Each token's visit."""
        return owners(np.diff(self.ptr))

    def only(self, keep: Array) -> "Events":
        negated = None if self.negated is None else self.negated[keep]
        return Events(self.index[keep], offsets(keep)[self.ptr], self.moments[keep], negated)

    def known_by(self, visit: Array, time: Array) -> Array:
        """How many of each visit's tokens were known at the time."""
        return np.asarray(
            self.moments.searchsorted(_moment(visit, time), "right") - self.ptr[visit]
        )

    def first(self, visit: Array, sizes: Array) -> Array:
        """The first tokens of each visit, end to end."""
        return np.asarray(self.index[ranges(self.ptr[visit], sizes)])

    def bags(self, visit: Array, sizes: Array) -> Bags:
        rows = ranges(self.ptr[visit], sizes)
        return Bags.of(
            self.index[rows], sizes, None if self.negated is None else self.negated[rows]
        )


def _moment(visit: Array, time: Array) -> Array:
    """One number that sorts by visit and then by time."""
    return np.asarray(visit * (4 * FOREVER) + time)


class Cohort:
    """Arrays with one entry per visit. Times are seconds; an undated dataset counts its visits.

    A *view* of a visit is a row ``[visit, diagnoses, drugs, notes]`` that says how many tokens of
    each modality can be seen. ``keep`` cuts the graph to that share of its nodes, and with
    ``links`` batches say what each drug was given for.
    """

    def __init__(
        self, export: Export, *, notes: bool = True, keep: float = 1, links: bool = False
    ) -> None:
        self.export, visits = export, export.visits
        self.strict: bool = export.manifest["protocol"] == "strict"
        self.ordered: bool = export.manifest["order"] == "time"
        self.patient: Array = pd.factorize(visits["patient"].to_pandas())[0]
        starts = offsets(np.bincount(self.patient))
        self.first: Array = starts[self.patient]
        self.end: Array = starts[self.patient + 1]
        self.split: Array = np.asarray(visits["split"])
        self.admitted = _seconds(visits["admitted"], np.arange(len(visits)) - self.first)
        self.undischarged: Array = np.asarray(
            pc.and_(visits["admitted"].is_valid(), visits["discharged"].is_null())
        )
        self.discharged = _seconds(visits["discharged"], self._latest_ends())
        self.death = _seconds(visits["death"], FOREVER)
        self.died: Array = np.asarray(visits["died"])
        self.diagnoses, self.listed_diagnoses = self._diagnoses()
        self.drugs = self._events("drugs", "drug_times")
        self.notes = self._events("concepts", "concept_times") if notes else None
        self.edges, self.with_links = export.graph.edges, links
        if keep < 1:
            self._drop_rare_concepts(keep)
        if self.notes and not np.diff(self.notes.ptr)[self.split == "train"].any():
            self.notes = None
        pa.default_memory_pool().release_unused()

    def __len__(self) -> int:
        return len(self.patient)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        codes = self.export.graph.codes
        kinds = codes["kind"][codes["known"]]
        return Vocabulary(
            keys=codes["key"].tolist(),
            ancestors=[list(above) for above in codes["ancestors"]],
            is_drug=(codes["kind"] == "drug").tolist(),
            node=torch.tensor(codes["node"].to_numpy()),
            diagnoses=int((kinds == "diagnosis").sum()),
            drugs=int((kinds == "drug").sum()),
            notes=self.notes is not None,
        )

    @cached_property
    def links(self) -> Links:
        return Links.of(self)

    def names(self, *, standardised: bool) -> torch.Tensor | None:
        """Each node's name embedding, in the graphs that have them."""
        x = self.export.graph.x
        if x is None:
            return None
        return self._standardised_names if standardised else torch.from_numpy(x)

    @cached_property
    def _standardised_names(self) -> torch.Tensor:
        """Mean 0 and deviation 1 over known nodes. Most of a raw vector is common to all names."""
        x, known = torch.tensor(self.export.graph.x), self.export.graph.nodes["known"].sum()
        x -= x[:known].mean(0)
        return x.div_(x[:known].std())

    def flagged(self, flag: str) -> Array:
        flags = self.export.visits["flags"]
        rows = pc.list_parent_indices(flags).filter(pc.equal(pc.list_flatten(flags), flag))
        return np.isin(np.arange(len(self)), np.asarray(rows))

    def views(self, visit: Array, time: Array | None = None) -> Array:
        """What was known of each visit at the time, or in the end."""
        time = np.full(len(visit), FOREVER) if time is None else time
        modalities = self.diagnoses, self.drugs, self.notes
        sizes = [events.known_by(visit, time) if events else 0 * visit for events in modalities]
        return np.stack([visit, *sizes], axis=1)

    def visits(self, views: Array) -> Visits:
        visit, diagnoses, drugs, notes = views.T
        reasons = None
        if self.with_links:
            tokens = ranges(self.drugs.ptr[visit], drugs)
            reasons = self.links.bags(tokens, np.repeat(offsets(diagnoses)[:-1], drugs))
        return Visits(
            self.diagnoses.bags(visit, diagnoses),
            self.drugs.bags(visit, drugs),
            self.notes.bags(visit, notes) if self.notes else None,
            reasons,
        )

    def _latest_ends(self) -> Array:
        """A stay without a discharge time is taken to be over only by the next admission."""
        is_last = self.end - 1 == np.arange(len(self))
        following = np.where(is_last, FOREVER, np.roll(self.admitted, -1))
        return np.where(self.undischarged, following, self.admitted)

    def _drop_rare_concepts(self, keep: float) -> None:
        """Concepts that only notes bring in lose their tokens and edges, the rarest first."""
        graph, mentions = self.export.graph, self.export.tokens("concepts")
        training = np.repeat(self.split == "train", np.diff(mentions.ptr))
        counts = np.bincount(mentions.index[training], minlength=len(graph.nodes))
        droppable = counts > 0
        droppable[graph.codes["node"][graph.codes["known"]]] = False
        rarest = np.flatnonzero(droppable)[np.argsort(counts[droppable], kind="stable")]
        kept = np.ones(len(counts), bool)
        kept[rarest[: round((1 - keep) * graph.nodes["known"].sum())]] = False
        self.notes = self.notes.only(kept[self.notes.index]) if self.notes else None
        self.edges = {name: _among(edges, kept) for name, edges in self.edges.items()}

    def _diagnoses(self) -> tuple[Events, Array]:
        """They are known from the discharge. Also gives how many each visit lists itself.

        Those come first, before any that are known only as the reason for a treatment.
        """
        visits, tokens = self.export.visits, self.export.tokens("diagnoses")
        visit = owners(np.diff(tokens.ptr))
        implied = np.zeros(len(visit), bool)
        if "implied" in visits.column_names:
            implied = np.asarray(pc.list_flatten(visits["implied"]))
            tokens = Tokens(tokens.index[np.lexsort((implied, visit))], tokens.ptr)
        listed = np.bincount(visit[~implied], minlength=len(self))
        return Events.timed(tokens, self.discharged[visit]), listed

    def _events(self, column: str, time_column: str) -> Events:
        """What has no time of its own is known from the discharge."""
        visits, tokens = self.export.visits, self.export.tokens(column)
        times = np.repeat(self.discharged, np.diff(tokens.ptr))
        times = _seconds(pc.list_flatten(visits[time_column]), times)
        negated = np.asarray(pc.list_flatten(visits["negated"])) if column == "concepts" else None
        return Events.timed(tokens, times, negated)


def _among(edges: Edges, kept: Array) -> Edges:
    both = kept[edges.edge_index].all(axis=0)
    return Edges(
        edges.edge_index[:, both], None if edges.edge_weight is None else edges.edge_weight[both]
    )


def _seconds(times: pa.ChunkedArray, otherwise: Array | int) -> Array:
    seconds = times.cast(pa.timestamp("s")).cast(pa.int64()).fill_null(0)
    return np.where(np.asarray(times.is_null()), otherwise, np.asarray(seconds))

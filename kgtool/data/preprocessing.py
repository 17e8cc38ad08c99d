"""What a model takes from its training patients besides its weights. It holds no row of theirs."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from kgtool.data.cohort import Cohort
from kgtool.data.graph import Graph
from kgtool.data.links import fit_lift
from kgtool.data.visits import has_input
from kgtool.modalities import CODED, INPUTS
from kgtool.ragged import Array


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """How records become a model's inputs.

    Attributes:
        inputs: Those that the model reads, and that a training visit has.
        dropped_nodes: The graph's rows that lose their tokens and edges.
        links: Whether batches say what each drug was given for.
        lift: What those links are inferred from, where the dataset has none.
    """

    inputs: tuple[str, ...]
    dropped_nodes: Array
    links: bool
    lift: Array | None

    @classmethod
    def of_everything(cls) -> "Preprocessing":
        """That of a model which reads every input and node as it is."""
        return cls(INPUTS, np.zeros(0, np.int64), links=False, lift=None)

    @classmethod
    def fit(
        cls, cohort: Cohort, inputs: tuple[str, ...], node_share: float = 1, links: bool = False
    ) -> "Preprocessing":
        """Fit it on the training split.

        Args:
            cohort: The patients.
            inputs: Those that the model asks for.
            node_share: The share of the graph's nodes to keep.
            links: Whether the model asks for links.
        """
        training = cohort.split == "train"
        present = [name for name in inputs if has_input(cohort.visits, name)[training].any()]
        dropped = np.zeros(0, np.int64)
        if node_share < 1:
            dropped = _rarest_concepts(cohort, present, node_share)
            notes = cohort.events("notes")
            if np.isin(notes.index[training[notes.visit]], dropped).all():
                present = [name for name in present if name != "notes"]
        return cls(tuple(present), dropped, links, fit_lift(cohort) if links else None)


def unread_kinds(inputs: Collection[str]) -> list[str]:
    """The kinds of code that a model with these ``inputs`` has no use for."""
    return [kind for kind, each in CODED.items() if not (each.core or each.name in inputs)]


def known_nodes(graph: Graph, inputs: Collection[str]) -> Array:
    """Which nodes of the ``graph`` training knows through these ``inputs``."""
    unread = set(unread_kinds(inputs))
    only_for = graph.nodes["only_for"]
    unused = [kinds for kinds in only_for.dropna().unique() if unread.issuperset(kinds.split())]
    return np.asarray(graph.nodes["known"] & ~only_for.isin(unused))


def _rarest_concepts(cohort: Cohort, inputs: Collection[str], node_share: float) -> Array:
    """Among those that only notes bring in."""
    codes = cohort.graph.codes
    notes = cohort.events("notes")
    mentioned = notes.index[(cohort.split == "train")[notes.visit]]
    counts = np.bincount(mentioned, minlength=len(cohort.graph.nodes))
    droppable = counts > 0
    droppable[codes["node"][codes["known"] & ~codes["kind"].isin(unread_kinds(inputs))]] = False
    rarest = np.flatnonzero(droppable)[np.argsort(counts[droppable], kind="stable")]
    return rarest[: round((1 - node_share) * known_nodes(cohort.graph, inputs).sum())]

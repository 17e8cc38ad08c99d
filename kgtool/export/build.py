"""From records that have their split to an export."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from kgtool.cypher import statement
from kgtool.data.export import FILES, Export, write_export
from kgtool.data.graph import Graph
from kgtool.data.order_dates import admissions_are_dates, at_end_of_day, orders_are_dates
from kgtool.data.visits import keys_in, training_visits
from kgtool.database import Database
from kgtool.database.loads import umls_sources
from kgtool.errors import KgtoolError
from kgtool.export.cohorts import PublishedCohort
from kgtool.export.cooccurrence import cooccurrence_edges
from kgtool.export.graphs import Pair, tree_graph, umls_graph
from kgtool.export.lab_levels import fit_cuts, with_levels
from kgtool.export.labels import LabelList
from kgtool.export.names import NameEncoder
from kgtool.export.periods import data_ends
from kgtool.export.records import Records, lacking_parts
from kgtool.export.taxonomy import Taxonomy, read_taxonomy
from kgtool.export.typed_edges import TypedEdges
from kgtool.export.vocabulary import code_table
from kgtool.parallel import in_threads
from kgtool.ragged import in_parts
from kgtool.stored import scratch_in


@dataclass
class Builder:
    """Makes exports of the same patients, one for each split that it is given.

    Attributes:
        db: The graph.
        loads: Its ``Load`` nodes.
        about: The manifest's entries that follow from the options.
        records: The patients.
        encoder: What embeds the names, if the graph has any.
        device: Where that runs.
        listed: The codes to predict.
        published: The paper's cohort whose labels count otherwise.
    """

    db: Database
    loads: dict[str, dict[str, Any]]
    about: dict[str, Any]
    records: Records
    encoder: str
    device: str | None = None
    listed: LabelList | None = None
    published: PublishedCohort | None = None
    _taxonomy: Taxonomy | None = None

    def build(self, visits: pa.Table) -> "Draft":
        """Read all that an export of the ``visits``, which have their split, needs."""
        load = self.loads[self.about["dataset"]]
        loaded = umls_sources(self.loads)
        training = training_visits(visits)
        about: dict[str, Any] = self.about | {
            "dates_only": admissions_are_dates(training),
            "loads": {source: each["fingerprint"] for source, each in self.loads.items()},
        }
        records = with_order_times(replace(self.records, visits=visits), orders_are_dates(training))
        if cuts := fit_cuts(visits):
            about["lab_cuts"] = cuts
        if ends := data_ends(about["kind"], visits):
            about["ends"] = ends
        if lacking := {flag: len(ids) for flag, ids in lacking_parts(visits).items()}:
            about["lacking"] = lacking
        records = with_levels(records, cuts)
        graph = build_graph(
            records,
            about["graph"],
            about["protocol"],
            load.get("labels"),
            lambda cuis: read_relations(self.db, cuis, about["sources"], loaded),
        )
        if self.published:
            codes = self.published.relabel(graph.codes, visits, about["protocol"])
            graph = replace(graph, codes=codes)
        if self.listed:
            codes, about["labels"] = self.listed.relabel(graph.codes)
            graph = replace(graph, codes=codes)
        if self._taxonomy is None:  # it does not depend on the split
            self._taxonomy = read_taxonomy(self.db, graph.codes, about.get("sources"), loaded)
        graph = self._taxonomy.added_to(graph)
        if about["graph"] != "umls":
            return Draft(graph, records, about, None)
        typed = TypedEdges(self.db, about["sources"], loaded)
        graph = replace(graph, relations=typed.around(graph))
        counts = graph.relations["relation"].value_counts().sort_index().to_dict()
        about["relations"] = {"edges": counts, "left_out": typed.left_out}
        return Draft(graph, records, about, self._names)

    @cached_property
    def _names(self) -> NameEncoder:
        return NameEncoder(self.encoder, self.db.workspace.folder("embeddings"), self.device)


@dataclass(frozen=True)
class Draft:
    """An export but for its name vectors, which may take long and need no database.

    Attributes:
        graph: Its graph.
        records: Its patients.
        about: The entries of its manifest.
        names: What embeds the names, if the graph has any.
    """

    graph: Graph
    records: Records
    about: dict[str, Any]
    names: NameEncoder | None

    def write(self, parent: Path) -> Export:
        """Finish it, in a folder in ``parent``."""
        if self.names is None:
            return store(parent, self.graph, self.records, self.about)
        # Apart, so that not even the rounding of a known name depends on a held-out patient.
        parts = self.graph.nodes.groupby("known", sort=False)["name"]
        x = np.concatenate([self.names.embed(part.tolist()) for _, part in parts])
        about = self.about | {
            "encoder": self.names.encoder,
            "encoder_revision": self.names.revision,
        }
        return store(parent, replace(self.graph, x=x), self.records, about)


def with_order_times(records: Records, dates_only: bool) -> Records:
    """The ``records`` with their orders at the end of the day, if those have ``dates_only``."""
    visits = at_end_of_day(records.visits) if dates_only else records.visits
    return replace(records, visits=visits, orders=records.orders | {"dates_only": dates_only})


def build_graph(
    records: Records,
    graph: str,
    protocol: str,
    drug_labels: list[str] | None,
    relations: Callable[[list[str]], list[Pair]],
) -> Graph:
    """The nodes and edges for visits that have their split.

    Args:
        records: The visits, and what the database says of their codes and concepts.
        graph: The kind of graph, such as ``umls``.
        protocol: Under ``strict``, only what training patients have counts as known.
        drug_labels: The classes to predict, where the dataset fixes them.
        relations: Gives the related pairs among some nodes.
    """
    visits = records.visits
    training = training_visits(visits)
    if not keys_in(training, "diagnoses"):
        raise KgtoolError("No training patient has a diagnosis. Check what `kgtool status` shows.")
    known_visits = training if protocol == "strict" else visits
    codes = code_table(visits, known_visits, records.tree, drug_labels)
    if graph == "umls":
        concepts = note_concepts(records, known_visits)
        return umls_graph(codes, records.tree, concepts, relations)
    trees = tree_graph(codes, records.tree)
    if graph == "icd-atc":
        return trees
    return replace(trees, edges=trees.edges | cooccurrence_edges(trees, training))


def store(parent: Path, graph: Graph, records: Records, about: dict[str, Any]) -> Export:
    """Write the ``graph`` and the ``records`` as an export, under a name that follows from them.

    Its folder is in ``parent``, and ``about`` goes into its manifest.
    """
    about = about | {"orders": records.orders}
    with scratch_in(parent) as scratch:
        manifest = write_export(scratch, graph, records.visits, about).manifest
        parts = [about["dataset"], about["graph"], about["protocol"], manifest["fingerprint"][:8]]
        (folder := scratch.with_name("-".join(parts))).mkdir(mode=0o700, exist_ok=True)
        # An earlier folder of this name has the same content, so it stays whole meanwhile.
        for name in (*FILES, "manifest.json"):
            (scratch / name).replace(folder / name)
    return Export(folder, manifest)


def note_concepts(records: Records, known_visits: pa.Table) -> pd.DataFrame:
    """The concepts that the notes in ``records`` mention, and which the ``known_visits`` have."""
    concepts = records.concepts.reset_index()[["key", "name"]].astype("str")
    concepts = concepts[concepts["key"].isin(keys_in(records.visits, "concepts"))]
    return concepts.assign(known=concepts["key"].isin(keys_in(known_visits, "concepts")))


def read_relations(
    db: Database, keys: list[str], sources: list[str], loaded: list[str], have: Iterable[str] = ()
) -> list[Pair]:
    """The related pairs among the nodes with ``keys``, less those between two that we ``have``.

    Of the vocabularies that are ``loaded``, only the relations of ``sources`` count.
    """
    wanted = set(keys)
    starts = [[key, *key.split(":", 1)] for key in sorted(wanted.difference(have))]
    arrow = "->" if len(starts) == len(wanted) else "-"
    with_codes = db.read(statement("export/any_code_relation"))[0]["found"]
    of_codes = statement("export/code_relations", arrow=arrow) if with_codes else ""
    text = statement("export/relations", arrow=arrow, code_relations=of_codes)

    def read(part: list[list[str]]) -> list[Pair]:
        rows = db.collected(text, nodes=part, sources=sources, loaded=loaded)
        return [(key, other) for key, others in rows for other in others if other in wanted]

    found = (pair for pairs in in_threads(read, in_parts(starts, 2_000)) for pair in pairs)
    return [(a, b) for a, b in found if a != b]  # two codes may have one concept

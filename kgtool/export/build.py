"""`kgtool export`: from the database to a folder."""

import json
import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kgtool.cypher import statement
from kgtool.data.export import FILES, Export, write_export
from kgtool.data.graph import Graph
from kgtool.data.order_dates import at_end_of_day, orders_are_dates
from kgtool.data.visits import keys_in
from kgtool.database import Database, connect, finished_loads
from kgtool.database.loads import kind_of, loaded_datasets, relates_codes, umls_sources
from kgtool.datasets import DATASETS
from kgtool.errors import KgtoolError, require_choice
from kgtool.export import COHORTS, GRAPHS, PROTOCOLS, SAPBERT
from kgtool.export.cohorts import PublishedCohort, choose_cohort
from kgtool.export.cooccurrence import cooccurrence_edges
from kgtool.export.graphs import Pair, tree_graph, umls_graph
from kgtool.export.lab_levels import fit_cuts, with_levels
from kgtool.export.labels import read_labels
from kgtool.export.names import NameEncoder
from kgtool.export.records import (
    Records,
    has_relationship,
    has_unread_notes,
    lacking_parts,
    read_records,
)
from kgtool.export.split import read_split, with_split
from kgtool.export.vocabulary import code_table
from kgtool.modalities import MODALITIES
from kgtool.parallel import in_threads
from kgtool.ragged import in_parts
from kgtool.sources import select_sources
from kgtool.stored import scratch_in
from kgtool.workspace import Home, Workspace


def export_graph(
    graph: str = "umls",
    *,
    dataset: str | None = None,
    protocol: str = "strict",
    split: str | os.PathLike[str] | None = None,
    cohort: str | None = None,
    labels: str | os.PathLike[str] | None = None,
    sources: str | Iterable[str] | None = None,
    encoder: str | os.PathLike[str] = SAPBERT,
    notes: bool = True,
    device: str | None = None,
    home: Home = None,
) -> Export:
    """Fix a graph, a protocol and a patient split in a folder that training can use anywhere.

    Args:
        graph: ``umls``, ``icd-atc`` or ``icd-atc-co``.
        dataset: Which loaded dataset, if there are several.
        protocol: ``strict``, or ``paper`` to let held-out patients shape the graph.
        split: A table with the columns patient and split. It goes before the cohort's.
        cohort: ``cgl`` or ``chet``, for that paper's patients, split and labels.
        labels: A file of the codes to predict. It goes before the cohort's.
        sources: The UMLS sources whose relations are the edges of the ``umls`` graph.
        encoder: The model or folder that embeds that graph's names.
        notes: Whether that graph takes the concepts of the loaded notes.
        device: Where the encoder runs: ``cpu``, ``cuda`` or ``cuda:N``.
        home: The workspace.
    """
    require_choice("graph", graph, GRAPHS)
    require_choice("protocol", protocol, PROTOCOLS)
    if cohort is not None:
        require_choice("cohort", cohort, COHORTS)
    if device not in (None, "cpu"):
        from kgtool.devices import choose_device

        choose_device(device)  # a mistake shows before the graph is read
    workspace = Workspace.at(home)
    chosen = None if split is None else read_split(Path(split))
    listed = None if labels is None else read_labels(Path(labels))
    about: dict[str, Any] = {"graph": graph, "protocol": protocol}
    with connect(workspace) as db, db.exclusive():
        loads = finished_loads(db, notes=notes)
        about["dataset"] = dataset = _choose_dataset(db, dataset)
        if graph == "umls":
            about["sources"] = _choose_sources(loads, sources)
            if not relates_codes(loads):
                _require_relations(db)
        with_notes = notes and graph == "umls" and "umls" in loads
        about["extraction"] = _extraction(db, dataset, loads) if with_notes else None
        with_reasons = loads[dataset].get("reasons", False)
        about["facts"] = DATASETS[kind_of(loads[dataset])].facts | {"reasons": with_reasons}
        modalities = [name for name in MODALITIES if name != "notes" or with_notes]
        records = read_records(db, dataset, modalities, with_reasons=with_reasons)
        if members := cohort and _cohort(db, dataset, cohort, records.visits, chosen):
            chosen = members.split
            about["cohort"] = members.flow
        visits, about["patients_left_out"] = with_split(records.visits, chosen)
        records = _with_order_times(replace(records, visits=visits))
        if cuts := fit_cuts(visits):
            about["lab_cuts"] = cuts
        records = with_levels(records, cuts)
        built = build_graph(
            records,
            graph,
            protocol,
            loads[dataset].get("labels"),
            lambda cuis: read_relations(db, cuis, about["sources"], umls_sources(loads)),
        )
    if members:
        built = replace(built, codes=members.relabel(built.codes, visits, protocol))
    if listed:
        codes, about["labels"] = listed.relabel(built.codes)
        built = replace(built, codes=codes)
    if graph == "umls":
        names = NameEncoder(os.fspath(encoder), workspace.folder("embeddings"), device)
        # Apart, so that not even the rounding of a known name depends on a held-out patient.
        parts = built.nodes.groupby("known", sort=False)["name"]
        built = replace(built, x=np.concatenate([names.embed(part.tolist()) for _, part in parts]))
        about |= {"encoder": names.encoder, "encoder_revision": names.revision}
    about |= {
        "order": loads[dataset].get("order", "time"),
        "loads": {source: load["fingerprint"] for source, load in loads.items()},
    }
    if lacking := {flag: len(ids) for flag, ids in lacking_parts(visits).items()}:
        about["lacking"] = lacking
    return store(workspace, built, records, about)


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
    training = visits.filter(pc.equal(visits["split"], "train"))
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


def store(workspace: Workspace, graph: Graph, records: Records, about: dict[str, Any]) -> Export:
    """Write the ``graph`` and the ``records`` as an export, under a name that follows from them.

    ``about`` goes into its manifest.
    """
    about = about | {"orders": records.orders}
    with scratch_in(workspace.folder("exports")) as scratch:
        manifest = write_export(scratch, graph, records.visits, about).manifest
        parts = [about["dataset"], about["graph"], about["protocol"], manifest["fingerprint"][:8]]
        (folder := scratch.with_name("-".join(parts))).mkdir(mode=0o700, exist_ok=True)
        # An earlier folder of this name has the same content, so it stays whole meanwhile.
        for name in (*FILES, "manifest.json"):
            (scratch / name).replace(folder / name)
    return Export(folder, manifest)


def _choose_dataset(db: Database, wanted: str | None) -> str:
    loaded = loaded_datasets(db)
    if not loaded:
        raise KgtoolError("No patients are loaded. `kgtool load --help` lists the formats.")
    if wanted is None and len(loaded) > 1:
        raise KgtoolError(f"Several datasets are loaded. Give --dataset {' or '.join(loaded)}.")
    return require_choice("loaded dataset", wanted or loaded[0], loaded)


def _choose_sources(loads: dict[str, Any], wanted: str | Iterable[str] | None) -> list[str]:
    if "umls" not in loads:
        if relates_codes(loads):
            return []
        raise KgtoolError(
            "The umls graph needs UMLS, OMOP's vocabulary or relations of your own. "
            "Run `kgtool load umls PATH`, or give --graph icd-atc-co."
        )
    if "notes" in loads and loads["notes"]["umls"] != loads["umls"]["fingerprint"]:
        raise KgtoolError("The notes were read with another UMLS release. Run `kgtool extract`.")
    return select_sources(wanted, loads["umls"]["sources"])


def _extraction(db: Database, dataset: str, loads: dict[str, Any]) -> dict[str, Any] | None:
    """How the dataset's notes were read, if it has any."""
    if not has_relationship(db, dataset, "HAS_NOTE"):
        return None
    if has_unread_notes(db, dataset, loads):
        raise KgtoolError(
            f"The notes of {dataset} have not been read. Run `kgtool extract`, or give --no-notes."
        )
    load = loads["notes"]
    return {"method": load.get("method"), "settings": json.loads(load["settings"])}


def _require_relations(db: Database) -> None:
    if not db.read(statement("export/any_relation")):
        raise KgtoolError(
            "The loaded UMLS has no relations, so its graph would have no edges. "
            "Load it with MRREL, or give --graph icd-atc-co."
        )


def _with_order_times(records: Records) -> Records:
    dates_only = orders_are_dates(records.visits)
    visits = at_end_of_day(records.visits) if dates_only else records.visits
    return replace(records, visits=visits, orders=records.orders | {"dates_only": dates_only})


def _cohort(
    db: Database, dataset: str, name: str, visits: pa.Table, chosen: dict[str, str] | None
) -> PublishedCohort:
    rows = db.stream(statement("export/noted_visits"), dataset=dataset) if name == "cgl" else ()
    return choose_cohort(name, visits, {visit for (visit,) in rows}, chosen)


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

"""`kgtool export`: from the database to a folder."""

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
from kgtool.database import Database, connect, finished_loads
from kgtool.database.loads import loaded_datasets
from kgtool.errors import KgtoolError, require_choice
from kgtool.export import COHORTS, GRAPHS, PROTOCOLS, SAPBERT
from kgtool.export.cohorts import Cohort, choose_cohort
from kgtool.export.cooccurrence import cooccurrence_edges
from kgtool.export.folder import FILES, Export, Graph, write_export
from kgtool.export.graphs import Pair, tree_graph, umls_graph
from kgtool.export.labels import read_labels
from kgtool.export.names import NameEncoder
from kgtool.export.records import Records, read_records
from kgtool.export.split import read_split, with_split
from kgtool.export.statistics import graph_statistics, split_statistics
from kgtool.export.vocabulary import code_table, keys_in
from kgtool.parallel import in_threads
from kgtool.ragged import in_parts
from kgtool.sources import select_sources
from kgtool.stored import fingerprint, scratch_in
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
    home: Home = None,
) -> Export:
    """Fix a graph, a protocol and a patient split in a folder that training can use anywhere.

    ``cohort`` takes a paper's patients, split and labels; the files ``split`` and ``labels`` go
    before it. ``sources`` and ``encoder`` concern the ``umls`` graph alone.
    """
    require_choice("graph", graph, GRAPHS)
    require_choice("protocol", protocol, PROTOCOLS)
    if cohort is not None:
        require_choice("cohort", cohort, COHORTS)
    workspace = Workspace.at(home)
    chosen = None if split is None else read_split(Path(split))
    listed = None if labels is None else read_labels(Path(labels))
    about: dict[str, Any] = {"graph": graph, "protocol": protocol}
    with connect(workspace) as db, db.exclusive():
        loads = finished_loads(db)
        about["dataset"] = dataset = _choose_dataset(db, dataset)
        if graph == "umls":
            about["sources"] = _choose_sources(loads, sources)
        with_reasons = loads[dataset].get("reasons", False)
        records = read_records(db, dataset, with_notes=graph == "umls", with_reasons=with_reasons)
        if members := cohort and _cohort(db, dataset, cohort, records.visits, chosen):
            chosen, about["cohort"] = members.split, members.flow
        visits, about["patients_left_out"] = with_split(records.visits, chosen)
        built = build_graph(
            replace(records, visits=visits),
            graph,
            protocol,
            loads[dataset].get("labels"),
            lambda cuis: read_relations(db, cuis, about["sources"], loads["umls"]["sources"]),
        )
    if members:
        built = replace(built, codes=members.relabel(built.codes, visits, protocol))
    if listed:
        codes, about["labels"] = listed.relabel(built.codes)
        built = replace(built, codes=codes)
    if graph == "umls":
        names = NameEncoder(os.fspath(encoder), workspace.folder("embeddings"))
        # Apart, so that not even the rounding of a known name depends on a held-out patient.
        parts = built.nodes.groupby("known", sort=False)["name"]
        built = replace(built, x=np.concatenate([names.embed(part.tolist()) for _, part in parts]))
        about |= {"encoder": names.encoder, "encoder_revision": names.revision}
    about |= {
        "order": loads[dataset].get("order", "time"),
        "loads": {source: load["fingerprint"] for source, load in loads.items()},
    }
    return store(workspace, built, replace(records, visits=visits), about)


def build_graph(
    records: Records,
    graph: str,
    protocol: str,
    drug_labels: list[str] | None,
    relations: Callable[[list[str]], list[Pair]],
) -> Graph:
    """The nodes and edges for visits that have their split."""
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
    """Write the export under a name that follows from its content."""
    visits = records.visits
    splits = dict(zip(visits["patient"].to_pylist(), visits["split"].to_pylist(), strict=True))
    about = about | {
        "split": fingerprint(splits),
        "orders": records.orders,
        "statistics": graph_statistics(graph, visits, records.tree),
        "splits": split_statistics(graph, visits),
    }
    with scratch_in(workspace.folder("exports")) as scratch:
        manifest = write_export(scratch, graph, visits, about).manifest
        parts = [about["dataset"], about["graph"], about["protocol"], manifest["fingerprint"][:8]]
        (folder := scratch.with_name("-".join(parts))).mkdir(exist_ok=True)
        # An earlier folder of this name has the same content, so it stays whole meanwhile.
        for name in (*FILES, "manifest.json"):
            (scratch / name).replace(folder / name)
    return Export(folder, manifest)


def _choose_dataset(db: Database, wanted: str | None) -> str:
    loaded = loaded_datasets(db)
    if not loaded:
        raise KgtoolError("No patients are loaded. Run `kgtool load mimic PATH` first.")
    if wanted is None and len(loaded) > 1:
        raise KgtoolError(f"Several datasets are loaded. Give --dataset {' or '.join(loaded)}.")
    return require_choice("loaded dataset", wanted or loaded[0], loaded)


def _choose_sources(loads: dict[str, Any], wanted: str | Iterable[str] | None) -> list[str]:
    if "umls" not in loads:
        raise KgtoolError(
            "The umls graph needs UMLS. Run `kgtool load umls PATH`, or give --graph icd-atc-co."
        )
    if "notes" in loads and loads["notes"]["umls"] != loads["umls"]["fingerprint"]:
        raise KgtoolError("The notes were read with another UMLS release. Run `kgtool extract`.")
    return select_sources(wanted, loads["umls"]["sources"])


def _cohort(
    db: Database, dataset: str, name: str, visits: pa.Table, chosen: dict[str, str] | None
) -> Cohort:
    rows = db.stream(statement("export/noted_visits"), dataset=dataset) if name == "cgl" else ()
    return choose_cohort(name, visits, {visit for (visit,) in rows}, chosen)


def note_concepts(records: Records, known_visits: pa.Table) -> pd.DataFrame:
    concepts = records.concepts.reset_index()[["key", "name"]].astype("str")
    concepts = concepts[concepts["key"].isin(keys_in(records.visits, "concepts"))]
    return concepts.assign(known=concepts["key"].isin(keys_in(known_visits, "concepts")))


def read_relations(
    db: Database, cuis: list[str], sources: list[str], loaded: list[str], have: Iterable[str] = ()
) -> list[Pair]:
    """The related pairs among ``cuis``, less those between two that we ``have`` already."""
    text, wanted = statement("export/relations"), set(cuis)
    if len(starts := sorted(wanted.difference(have))) < len(wanted):
        text = text.replace("]->(other", "]-(other")

    def read(part: list[str]) -> list[Pair]:
        rows = db.collected(text, cuis=part, sources=sources, loaded=loaded)
        return [(cui, other) for cui, others in rows for other in others if other in wanted]

    return [pair for pairs in in_threads(read, in_parts(starts, 2_000)) for pair in pairs]

"""`kgtool export`: from the database to a folder."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa

from kgtool.cypher import statement
from kgtool.data.export import Export
from kgtool.database import Database, connect, finished_loads
from kgtool.database.loads import dataset_facts, loaded_datasets, relates_codes
from kgtool.errors import KgtoolError, require_choice
from kgtool.export import COHORTS, GRAPHS, PROTOCOLS, SAPBERT
from kgtool.export.build import Builder
from kgtool.export.cohorts import PublishedCohort, choose_cohort
from kgtool.export.labels import read_labels
from kgtool.export.patient_query import read_query, run_query, with_entry
from kgtool.export.periods import has_real_dates
from kgtool.export.records import has_relationship, has_unread_notes, read_records
from kgtool.export.split import read_split, with_split
from kgtool.export.split_rules import Rule
from kgtool.modalities import MODALITIES
from kgtool.sources import select_sources
from kgtool.workspace import File, Home, Workspace


def export_graph(
    graph: str = "umls",
    *,
    dataset: str | None = None,
    protocol: str = "strict",
    patients: File | None = None,
    split: File | None = None,
    cohort: str | None = None,
    labels: File | None = None,
    sources: str | Iterable[str] | None = None,
    encoder: File = SAPBERT,
    notes: bool = True,
    device: str | None = None,
    home: Home = None,
) -> Export:
    """Fix a graph, a protocol and a patient split in a folder that training can use anywhere.

    Args:
        graph: ``umls``, ``icd-atc`` or ``icd-atc-co``.
        dataset: Which loaded dataset, if there are several.
        protocol: ``strict``, or ``paper`` to let held-out patients shape the graph.
        patients: A file with a Cypher query that returns the patients to take.
        split: A table with the columns patient and split, which goes before the cohort's. Or
            ``site``, ``site:A,B``, ``time`` or ``time:YYYY-MM-DD``, for what is held out.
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
    rule = Rule.parse(split) if isinstance(split, str) else None
    if cohort is not None:
        require_choice("cohort", cohort, COHORTS)
        if rule:
            raise KgtoolError(f"The {cohort} cohort has its own split. Leave out --split {split}.")
    if device not in (None, "cpu"):
        from kgtool.devices import choose_device

        choose_device(device)  # a mistake shows before the graph is read
    workspace = Workspace.at(home)
    query = None if patients is None else read_query(Path(patients))
    chosen = None if split is None or rule else read_split(Path(split))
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
        about |= dataset_facts(loads[dataset])
        members = query and run_query(db, dataset, *query)
        records = read_records(
            db,
            dataset,
            [name for name in MODALITIES if name != "notes" or with_notes],
            with_reasons=about["facts"]["reasons"],
            patients=list(members.entry) if members else None,
        )
        if members:
            records = with_entry(records, members.entry)
            about["query"] = members.about
        published = _cohort(db, dataset, cohort, records.visits, chosen) if cohort else None
        if published:
            chosen = published.split
            about["cohort"] = published.flow
        if rule:
            real_dates = has_real_dates(about["kind"], records.visits)
            visits, about["split_rule"] = rule.apply(records.visits, dataset, real_dates=real_dates)
        else:
            visits, about["patients_left_out"] = with_split(records.visits, chosen)
        builder = Builder(db, loads, about, records, os.fspath(encoder), device, listed, published)
        draft = builder.build(visits)
    return draft.write(workspace.folder("exports"))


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


def _cohort(
    db: Database, dataset: str, name: str, visits: pa.Table, chosen: dict[str, str] | None
) -> PublishedCohort:
    rows = db.stream(statement("export/noted_visits"), dataset=dataset) if name == "cgl" else ()
    return choose_cohort(name, visits, {visit for (visit,) in rows}, chosen)

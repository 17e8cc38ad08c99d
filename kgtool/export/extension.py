"""Patients as the database has them now, on a run's graph, for that run to score."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import cast

import numpy as np
import pandas as pd
import pyarrow as pa

from kgtool.data.cohort import Cohort
from kgtool.data.export import Export
from kgtool.data.graph import RELATION_COLUMNS, Edges, Graph, rows_of
from kgtool.data.manifest import ExportManifest
from kgtool.data.order_dates import admissions_are_dates, orders_are_dates
from kgtool.data.visits import FAR_FUTURE, UPCOMING, with_column
from kgtool.database import Database, finished_loads
from kgtool.database.loads import dataset_facts, loaded_datasets, umls_sources
from kgtool.errors import KgtoolError, require_choice
from kgtool.export.build import note_concepts, read_relations, with_order_times
from kgtool.export.graphs import tree_graph, umls_graph, with_ancestors
from kgtool.export.lab_levels import with_levels
from kgtool.export.label_matching import with_matched_labels
from kgtool.export.names import NameEncoder
from kgtool.export.patient_query import run_query, with_entry
from kgtool.export.periods import data_ends
from kgtool.export.provenance import (
    missing_inputs,
    rarer_inputs,
    require_same_method,
    require_same_parts,
)
from kgtool.export.records import Records, all_patients, read_records
from kgtool.export.taxonomy import read_taxonomy
from kgtool.export.typed_edges import TypedEdges
from kgtool.export.vocabulary import code_table, known_first
from kgtool.modalities import FEATURES


@dataclass(frozen=True)
class Reader:
    """Reads patients for one run. Nothing is written.

    Attributes:
        about: The manifest of the run's export.
        graph: That export's graph. A cohort has this very one, unless it brings new tokens.
        inputs: Those that the run's models ask for.
        outcomes: The modalities that its tasks may take their labels from.
        export: The export itself, if it is here.
        label_frequencies: Gives each code label's share in training.
    """

    about: ExportManifest
    graph: Graph
    inputs: Collection[str]
    outcomes: Collection[str]
    export: Export | None
    label_frequencies: Callable[[], Mapping[str, float]]

    def dataset(self, db: Database, wanted: str | None) -> str:
        """The loaded dataset that is ``wanted``, or else the run's own."""
        loaded = loaded_datasets(db)
        own = self.about["dataset"]
        if wanted is None and own not in loaded:
            step = f", or --dataset {' or '.join(loaded)}" if loaded else ""
            raise KgtoolError(f"This run needs {own} to be loaded here{step}.")
        return require_choice("loaded dataset", wanted or own, loaded)

    def members(self, db: Database, dataset: str) -> dict[str, datetime | None]:
        """The patients of a ``dataset`` in the run's cohort, with any time of their entry."""
        if query := self.about.get("query"):
            return run_query(db, dataset, query["name"], query["text"]).entry
        return dict.fromkeys(sorted(all_patients(db, dataset)))

    def to_predict(
        self, db: Database, dataset: str, patients: list[str]
    ) -> tuple[Cohort, list[str]]:
        """Some ``patients`` of a ``dataset``, the living with an upcoming visit; and notices."""
        graph, records, about, notices = self._read(db, dataset, patients)
        return Cohort(graph, _with_upcoming(records.visits), about), notices

    def to_test(
        self, db: Database, dataset: str, entry: dict[str, datetime | None]
    ) -> tuple[Cohort, list[str]]:
        """The patients of a ``dataset`` that ``entry`` has, all as test patients; and notices."""
        graph, records, about, notices = self._read(db, dataset, list(entry))
        visits = with_entry(records, entry).visits
        visits = with_column(visits, "split", pa.repeat("test", len(visits)))
        return Cohort(graph, visits, about), notices

    def _read(
        self, db: Database, dataset: str, patients: list[str]
    ) -> tuple[Graph, Records, ExportManifest, list[str]]:
        """They are refused unless their inputs were made as the export's were."""
        is_own = dataset == self.about["dataset"]
        read = [name for name in self.inputs if self.about["inputs"].get(name)]
        loads = finished_loads(db, notes="notes" in read)
        require_same_method(db, self.about, loads, dataset, read, self.export)
        about = self.about
        if not is_own:
            about = cast(
                ExportManifest, about | dataset_facts(loads[dataset]) | {"dataset": dataset}
            )
        modalities = {*self.outcomes, *read}
        records = read_records(
            db, dataset, modalities, with_reasons=about["facts"]["reasons"], patients=patients
        )
        visits = records.visits
        if absent := set(patients) - set(visits["patient"].to_pylist()):
            raise KgtoolError(f"{dataset} has no patient {min(absent)} with a visit. Check the id.")
        if is_own:
            require_same_parts(db, about, visits, self.inputs, self.export)
            notices = list(missing_inputs(about, visits, read, self.export))
            about = _with_later_end(about, visits)
        else:
            notices = list(rarer_inputs(about, dataset, visits, read))
            about = _with_own_times(about, records)
        records = with_order_times(records, about["orders"].get("dates_only", False))
        records = with_levels(records, about.get("lab_cuts", {}))
        graph = _extend(db, about, self.graph, records, umls_sources(loads))
        if not is_own and graph is not self.graph and (frequencies := self.label_frequencies()):
            graph = with_matched_labels(graph, len(self.graph.codes), frequencies, about)
        return graph, records, about, notices


def _with_own_times(about: ExportManifest, records: Records) -> ExportManifest:
    """What an export of another dataset would say of these records."""
    visits = records.visits
    own = {
        "orders": records.orders | {"dates_only": orders_are_dates(visits)},
        "dates_only": admissions_are_dates(visits),
        "ends": data_ends(about["kind"], visits),
    }
    return cast(ExportManifest, about | own)


def _with_later_end(about: ExportManifest, visits: pa.Table) -> ExportManifest:
    """Records may have been added since the export."""
    if "ends" not in about:
        return about
    end = max(about["ends"]["all"], data_ends(about["kind"], visits).get("all", 0))
    return about | {"ends": about["ends"] | {"all": end}}


def _extend(
    db: Database, about: ExportManifest, stored: Graph, records: Records, loaded_sources: list[str]
) -> Graph:
    """A new code or concept receives messages from the known nodes, and sends none."""
    nobody = records.visits.slice(0, 0)
    used = code_table(records.visits, nobody, records.tree, None)
    concepts = note_concepts(records, nobody)
    if (rows_of(used, stored.codes) >= 0).all() and concepts["key"].isin(stored.nodes["key"]).all():
        return stored
    codes = known_first(pd.concat([_known_above(used, stored), used]))
    if about["graph"] == "umls":
        have = stored.nodes["key"].tolist()
        fresh = umls_graph(
            codes,
            records.tree,
            pd.concat([stored.nodes[stored.nodes["known"]], concepts]),
            lambda cuis: read_relations(db, cuis, about["sources"], loaded_sources, have),
        )
    else:
        fresh = tree_graph(codes, records.tree)
    nodes = fresh.codes["node"].to_numpy()[rows_of(used, fresh.codes)]
    graph = _splice(stored, replace(fresh, codes=used.assign(node=nodes)))
    added = graph.codes.iloc[len(stored.codes) :]
    graph = read_taxonomy(db, added, about.get("sources"), loaded_sources).added_to(graph)
    if "relations" in about:
        typed = TypedEdges(db, about["sources"], loaded_sources).around(graph, len(stored.codes))
        relations = pd.concat([stored.relations, typed]).drop_duplicates(RELATION_COLUMNS)
        graph = replace(graph, relations=relations.reset_index(drop=True))
    if stored.x is None or len(graph.nodes) == len(stored.nodes):
        return graph
    encoder = NameEncoder(about["encoder"], db.workspace.folder("embeddings"), "cpu")
    names = graph.nodes["name"].iloc[[0, *range(len(stored.nodes), len(graph.nodes))]]
    check, vectors = np.split(encoder.embed(names.tolist()), [1])
    if check.shape != stored.x[:1].shape or not np.allclose(check, stored.x[:1], atol=0.01):
        raise KgtoolError(
            f"The encoder {about['encoder']} has changed since the export. "
            "Restore it, or export and train again."
        )
    return replace(graph, x=np.concatenate([stored.x, vectors]))


def _known_above(used: pd.DataFrame, stored: Graph) -> pd.DataFrame:
    """Those of the ``used`` codes and of their ancestors that training knew, as known codes.

    They follow from the stored graph, since the database may never have had the training patients.
    """
    paths = with_ancestors(used.assign(known=True))
    known = with_ancestors(stored.codes[stored.codes["known"]])
    found = paths[rows_of(paths, known) >= 0]
    return found.assign(ancestors=found["key"].map(lambda _: []))


def _splice(stored: Graph, fresh: Graph) -> Graph:
    """The stored graph, then the fresh one's other nodes and codes, and the edges into them."""
    added = fresh.nodes[rows_of(fresh.nodes, stored.nodes) < 0].assign(known=False)
    nodes = pd.concat([stored.nodes, added], ignore_index=True)
    row = rows_of(fresh.nodes, nodes)
    codes = fresh.codes[rows_of(fresh.codes, stored.codes) < 0]
    codes = pd.concat([stored.codes, codes.assign(node=row[codes["node"]])], ignore_index=True)
    edges = dict(stored.edges)
    for name in fresh.edges.keys() & edges.keys():
        ends = row[fresh.edges[name].edge_index]
        new = (ends[1] >= len(stored.nodes)) & nodes["known"].to_numpy()[ends[0]]
        edges[name] = Edges(np.hstack([edges[name].edge_index, ends[:, new]]))
    return replace(stored, nodes=nodes, codes=codes, edges=edges)


def _with_upcoming(visits: pa.Table) -> pa.Table:
    """An empty visit after each living patient's last, with the id and the features of that."""
    empty: dict[str, list[str]] = {
        field.name: [] for field in visits.schema if pa.types.is_list(field.type)
    }
    facts = visits.select(["patient", "visit", "position", "died", *FEATURES]).to_pylist()
    upcoming = [
        row | empty | {"position": row["position"] + 1, "flags": [UPCOMING], "admitted": FAR_FUTURE}
        for row in {row["patient"]: row for row in facts}.values()
        if not row["died"]
    ]
    visits = pa.concat_tables([visits, pa.Table.from_pylist(upcoming, visits.schema)])
    return visits.sort_by([("patient", "ascending"), ("position", "ascending")])

"""Patients as the database has them now, on a run's graph, for that run to score."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from kgtool.data.cohort import Cohort
from kgtool.data.export import Export
from kgtool.data.graph import Edges, Graph, rows_of
from kgtool.data.manifest import ExportManifest
from kgtool.data.order_dates import at_end_of_day
from kgtool.data.visits import UPCOMING
from kgtool.database import Database, finished_loads
from kgtool.database.loads import umls_sources
from kgtool.errors import KgtoolError
from kgtool.export.build import note_concepts, read_relations
from kgtool.export.graphs import tree_graph, umls_graph, with_ancestors
from kgtool.export.lab_levels import with_levels
from kgtool.export.names import NameEncoder
from kgtool.export.provenance import missing_inputs, require_same_method, require_same_parts
from kgtool.export.records import Records, read_records
from kgtool.export.vocabulary import code_table, known_first
from kgtool.modalities import CORE, FEATURES

_FAR_FUTURE = 2**37  # seconds


def current_cohort(
    db: Database,
    about: ExportManifest,
    graph: Graph,
    patients: list[str],
    inputs: Collection[str],
    export: Export | None,
) -> tuple[Cohort, list[str]]:
    """Some patients, each living one with an upcoming visit; and notices on what they lack.

    They are refused unless their inputs were made as the export's were. Nothing is written.

    Args:
        db: The database.
        about: The manifest of the run's export.
        graph: That export's graph. The cohort has this very one, unless it brings new tokens.
        patients: Their ids.
        inputs: Those that the run's models ask for.
        export: The export itself, if it is here.
    """
    dataset = about["dataset"]
    read = [name for name in inputs if about["inputs"].get(name)]
    loads = finished_loads(db, notes="notes" in read)
    require_same_method(db, about, loads, read, export)
    records = read_records(
        db, dataset, {*CORE, *read}, with_reasons=about["facts"]["reasons"], patients=patients
    )
    records = with_levels(records, about.get("lab_cuts", {}))
    visits = records.visits
    if absent := set(patients) - set(visits["patient"].to_pylist()):
        raise KgtoolError(f"{dataset} has no patient {min(absent)} with a visit. Check the id.")
    require_same_parts(db, about, visits, inputs, export)
    notices = list(missing_inputs(about, visits, read, export))
    if about["orders"].get("dates_only"):
        visits = at_end_of_day(visits)
    extended = _extend(db, about, graph, records, umls_sources(loads))
    return Cohort(extended, _with_upcoming(visits), about), notices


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
    if stored.x is None or len(graph.nodes) == len(stored.nodes):
        return graph
    encoder = NameEncoder(about["encoder"], db.workspace.folder("embeddings"), "cpu")
    names = graph.nodes["name"].iloc[[0, *range(len(stored.nodes), len(graph.nodes))]]
    check, added = np.split(encoder.embed(names.tolist()), [1])
    if check.shape != stored.x[:1].shape or not np.allclose(check, stored.x[:1], atol=0.01):
        raise KgtoolError(
            f"The encoder {about['encoder']} has changed since the export. "
            "Restore it, or export and train again."
        )
    return replace(graph, x=np.concatenate([stored.x, added]))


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
    return Graph(nodes, codes, edges, stored.x)


def _with_upcoming(visits: pa.Table) -> pa.Table:
    """An empty visit after each living patient's last, with the id and the features of that."""
    empty: dict[str, list[str]] = {
        field.name: [] for field in visits.schema if pa.types.is_list(field.type)
    }
    facts = visits.select(["patient", "visit", "position", "died", *FEATURES]).to_pylist()
    upcoming = [
        row
        | empty
        | {"position": row["position"] + 1, "flags": [UPCOMING], "admitted": _FAR_FUTURE}
        for row in {row["patient"]: row for row in facts}.values()
        if not row["died"]
    ]
    visits = pa.concat_tables([visits, pa.Table.from_pylist(upcoming, visits.schema)])
    return visits.sort_by([("patient", "ascending"), ("position", "ascending")])

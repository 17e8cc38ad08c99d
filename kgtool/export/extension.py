"""An export joined by patients as the database has them now, for a finished run to score."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kgtool.data.export import Edges, Export, Graph
from kgtool.data.order_dates import at_end_of_day
from kgtool.database import Database, finished_loads, stored_loads
from kgtool.errors import KgtoolError
from kgtool.export.build import note_concepts, read_relations
from kgtool.export.graphs import tree_graph, umls_graph
from kgtool.export.names import NameEncoder
from kgtool.export.provenance import require_same_method, require_same_parts
from kgtool.export.records import Records, read_records
from kgtool.export.vocabulary import code_table, known_first

UPCOMING = "upcoming"  # the flag of the empty visit that stands for a patient's next
_FAR_FUTURE = 2**37  # seconds


def current_records(
    db: Database, export: Export, patients: list[str], *, with_notes: bool
) -> Records:
    """The ``patients`` as the graph has them now, if their inputs were made as the export's were.

    ``with_notes`` says whether the model is one that reads notes.
    """
    about = export.manifest
    dataset = about["dataset"]
    with_notes = with_notes and about["statistics"]["mentions"] > 0
    require_same_method(db, export, finished_loads(db, notes=with_notes), with_notes=with_notes)
    codes = export.graph.codes
    records = read_records(
        db,
        dataset,
        with_notes=with_notes,
        with_reasons="drug_reasons" in export.visits.column_names,
        patients=patients,
        more_codes=codes["key"][codes["known"]].tolist(),
    )
    if absent := set(patients) - set(records.visits["patient"].to_pylist()):
        raise KgtoolError(f"{dataset} has no patient {min(absent)} with a visit. Check the id.")
    require_same_parts(export, records.visits, with_notes=with_notes)
    visits = records.visits.select(export.visits.column_names)
    dates_only = about["orders"].get("dates_only")
    return replace(records, visits=at_end_of_day(visits) if dates_only else visits)


def extend(db: Database, export: Export, records: Records) -> Export:
    """The export's training visits, and the ``records`` as its ``test`` split. Nothing is written.

    What the export holds stays as it is. A new code or concept receives messages from its known
    nodes and sends none.
    """
    about, stored, loads = export.manifest, export.graph, stored_loads(db)
    is_umls = about["graph"] == "umls"
    known = stored.codes[stored.codes["known"]]
    visits, nobody = records.visits, records.visits.slice(0, 0)
    known = known[known["key"].isin(records.tree.index)]
    known = known[
        known["ancestors"].map(lambda keys: all(key in records.tree.index for key in keys))
    ]
    codes = known_first(pd.concat([known, code_table(visits, nobody, records.tree, None)]))
    if is_umls:
        concepts = pd.concat([stored.nodes[stored.nodes["known"]], note_concepts(records, nobody)])
        sources, have = (about["sources"], loads["umls"]["sources"]), stored.nodes["key"].tolist()
        fresh = umls_graph(
            codes, records.tree, concepts, lambda cuis: read_relations(db, cuis, *sources, have)
        )
    else:
        fresh = tree_graph(codes, records.tree)
    graph = _splice(stored, fresh)
    if stored.x is not None and len(graph.nodes) > len(stored.nodes):
        encoder = NameEncoder(about["encoder"], db.workspace.folder("embeddings"), "cpu")
        names = graph.nodes["name"].iloc[[0, *range(len(stored.nodes), len(graph.nodes))]]
        check, added = np.split(encoder.embed(names.tolist()), [1])
        if check.shape != stored.x[:1].shape or not np.allclose(check, stored.x[:1], atol=0.01):
            raise KgtoolError(
                f"The encoder {about['encoder']} has changed since the export. "
                "Restore it, or export and train again."
            )
        graph = replace(graph, x=np.concatenate([stored.x, added]))
    return export.holding(graph, _with_training(export.visits, visits))


def _splice(stored: Graph, fresh: Graph) -> Graph:
    """The stored graph, then the fresh one's other nodes and codes, and the edges into them."""
    added = fresh.nodes[~fresh.nodes["key"].isin(stored.nodes["key"])].assign(known=False)
    nodes = pd.concat([stored.nodes, added], ignore_index=True)
    row = pd.Index(nodes["key"]).get_indexer(pd.Index(fresh.nodes["key"]))
    codes = fresh.codes[~fresh.codes["key"].isin(stored.codes["key"])]
    codes = pd.concat([stored.codes, codes.assign(node=row[codes["node"]])], ignore_index=True)
    edges = dict(stored.edges)
    for name, each in fresh.edges.items():
        ends = row[each.edge_index]
        new = (ends[1] >= len(stored.nodes)) & nodes["known"].to_numpy()[ends[0]]
        edges[name] = Edges(np.hstack([edges[name].edge_index, ends[:, new]]))
    return Graph(nodes, codes, edges, stored.x)


def _with_training(stored: pa.Table, visits: pa.Table) -> pa.Table:
    """Training visits fix what a model derives from its cohort. Their ids are set apart."""
    training = stored.filter(pc.equal(stored["split"], "train"))
    apart = pc.binary_join_element_wise("training", training["patient"], "\n")
    training = training.set_column(training.column_names.index("patient"), "patient", apart)
    visits = visits.set_column(
        visits.column_names.index("split"), "split", pa.repeat("test", len(visits))
    )
    lists: dict[str, list[str]] = {
        field.name: [] for field in visits.schema if pa.types.is_list(field.type)
    }
    facts = visits.select(["patient", "visit", "position", "split", "died"]).to_pylist()
    upcoming = [
        row
        | lists
        | {"position": row["position"] + 1, "flags": [UPCOMING], "admitted": _FAR_FUTURE}
        for row in {row["patient"]: row for row in facts}.values()
        if not row["died"]
    ]
    visits = pa.concat_tables([visits, pa.Table.from_pylist(upcoming, visits.schema)])
    visits = visits.sort_by([("patient", "ascending"), ("position", "ascending")])
    return pa.concat_tables([training, visits.cast(training.schema)])

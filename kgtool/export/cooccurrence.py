"""Weighted edges between codes that share visits."""

from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse

from kgtool.data.export import Edges, EdgeType, Graph
from kgtool.ragged import list_sizes, offsets


def cooccurrence_edges(graph: Graph, visits: pa.Table) -> dict[EdgeType, Edges]:
    """The four edge sets among diagnoses and drugs, without pairs of a code with itself.

    w(i → j) = visits with both i and j / Σ_k visits with both k and j, within each edge set.
    """
    keys = pa.array(graph.nodes["key"], pa.string())
    incidence = {}
    for kind, column in {"diagnosis": "diagnoses", "drug": "drugs"}.items():
        nodes = np.asarray(pc.index_in(pc.list_flatten(visits[column]), value_set=keys))
        entries = (np.ones(len(nodes), np.int32), nodes, offsets(list_sizes(visits[column])))
        incidence[kind] = scipy.sparse.csr_array(entries, shape=(len(visits), len(keys)))
    edges = {}
    for sender, receiver in product(incidence, repeat=2):
        counts = (incidence[receiver].T.tocsr() @ incidence[sender]).sorted_indices().tocoo()
        apart = counts.row != counts.col
        target, source, count = counts.row[apart], counts.col[apart], counts.data[apart]
        weight = count / np.bincount(target, count)[target]
        edges[sender, "cooccurs", receiver] = Edges(
            np.stack([source, target]).astype(np.int64), weight.astype(np.float32)
        )
    return edges

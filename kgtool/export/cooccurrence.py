"""Weighted edges between codes that share visits."""

from itertools import product

import numpy as np
import pyarrow as pa
import scipy.sparse

from kgtool.data.graph import Edges, EdgeType, Graph
from kgtool.data.visits import tokens_of
from kgtool.modalities import CORE, MODALITIES
from kgtool.ragged import offsets


def cooccurrence_edges(graph: Graph, visits: pa.Table) -> dict[EdgeType, Edges]:
    """The four edge sets among the ``graph``'s diagnoses and drugs, without self-loops.

    w(i → j) = visits with both i and j / Σ_k visits with both k and j, within each edge set.
    """
    incidence = {}
    for name in CORE:
        modality = MODALITIES[name]
        rows, sizes = tokens_of(graph, visits, modality)
        entries = np.ones(len(rows), np.int32), graph.token_nodes(modality, rows), offsets(sizes)
        shape = len(visits), len(graph.nodes)
        incidence[str(modality.kind)] = scipy.sparse.csr_array(entries, shape)
    edges = {}
    for sender, receiver in product(incidence, repeat=2):
        counts = (incidence[receiver].T.tocsr() @ incidence[sender]).sorted_indices().tocoo()
        apart = counts.row != counts.col
        target = counts.row[apart]
        source = counts.col[apart]
        count = counts.data[apart]
        weight = count / np.bincount(target, count)[target]
        edges[sender, "cooccurs", receiver] = Edges(
            np.stack([source, target]).astype(np.int64), weight.astype(np.float32)
        )
    return edges

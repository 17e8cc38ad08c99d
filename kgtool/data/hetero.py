"""An export as PyG's ``HeteroData``."""

import numpy as np
import pyarrow.compute as pc
import torch
from torch_geometric.data import HeteroData

from kgtool.data.export import Export
from kgtool.ragged import Array, owners

VISIT_EDGES = {"diagnoses": "diagnosed", "drugs": "prescribed", "concepts": "mentions"}


def hetero_data(export: Export) -> HeteroData:
    """One node type per kind of graph node, and ``visit`` with a mask for each split."""
    graph, data = export.graph, HeteroData()
    local = graph.nodes.groupby("kind").cumcount().to_numpy()
    for kind, nodes in graph.nodes.groupby("kind"):
        data[kind].num_nodes = len(nodes)
        data[kind].key, data[kind].name = nodes["key"].tolist(), nodes["name"].tolist()
        data[kind].known = torch.tensor(nodes["known"].to_numpy())
        if graph.x is not None:
            data[kind].x = torch.tensor(graph.x[nodes.index])
    for edge_type, edges in graph.edges.items():
        if edge_type[0] in data.node_types and edge_type[2] in data.node_types:
            data[edge_type].edge_index = torch.tensor(local[edges.edge_index])
            if edges.edge_weight is not None:
                data[edge_type].edge_weight = torch.tensor(edges.edge_weight)
    _add_visits(data, export, local)
    return data


def _add_visits(data: HeteroData, export: Export, local: Array) -> None:
    graph, visits = export.graph, export.visits
    data["visit"].num_nodes = len(visits)
    data["visit"].key = visits["visit"].to_pylist()
    data["visit"].patient = visits["patient"].to_pylist()
    for split, mask in {
        "train": "train_mask",
        "validation": "val_mask",
        "test": "test_mask",
    }.items():
        data["visit"][mask] = torch.tensor(np.asarray(pc.equal(visits["split"], split)))
    for column, relation in VISIT_EDGES.items():
        tokens = export.tokens(column)
        if not len(tokens.index):
            continue
        nodes = (
            tokens.index if column == "concepts" else graph.codes["node"].to_numpy()[tokens.index]
        )
        edges = data["visit", relation, graph.nodes["kind"][nodes[0]]]
        edges.edge_index = torch.tensor(np.stack([owners(np.diff(tokens.ptr)), local[nodes]]))
        if column == "concepts":
            edges.negated = torch.tensor(np.asarray(pc.list_flatten(visits["negated"])))

"""An export as PyG's ``HeteroData``."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch_geometric.data import HeteroData

from kgtool.data.graph import Graph
from kgtool.data.visits import tokens_of
from kgtool.modalities import MODALITIES
from kgtool.ragged import Array, owners

_MASKS = {"train": "train_mask", "validation": "val_mask", "test": "test_mask"}


def hetero_data(graph: Graph, visits: pa.Table) -> HeteroData:
    """A node type per kind of node in ``graph``, and ``visit``, with masks, for the ``visits``."""
    data = HeteroData()
    local = graph.nodes.groupby("kind").cumcount().to_numpy()
    for kind, nodes in graph.nodes.groupby("kind"):
        data[kind].num_nodes = len(nodes)
        data[kind].key = nodes["key"].tolist()
        data[kind].name = nodes["name"].tolist()
        data[kind].known = torch.tensor(nodes["known"].to_numpy())
        if graph.x is not None:
            data[kind].x = torch.tensor(graph.x[nodes.index])
    for edge_type, edges in graph.edges.items():
        if edge_type[0] in data.node_types and edge_type[2] in data.node_types:
            data[edge_type].edge_index = torch.tensor(local[edges.edge_index])
            if edges.edge_weight is not None:
                data[edge_type].edge_weight = torch.tensor(edges.edge_weight)
    _add_visits(data, graph, visits, local)
    return data


def _add_visits(data: HeteroData, graph: Graph, visits: pa.Table, local: Array) -> None:
    data["visit"].num_nodes = len(visits)
    data["visit"].key = visits["visit"].to_pylist()
    data["visit"].patient = visits["patient"].to_pylist()
    for split, mask in _MASKS.items():
        data["visit"][mask] = torch.tensor(np.asarray(pc.equal(visits["split"], split)))
    for modality in MODALITIES.values():
        rows, sizes = tokens_of(graph, visits, modality)
        if not len(rows):
            continue
        nodes = graph.token_nodes(modality, rows)
        edges = data["visit", modality.relationship.lower(), graph.nodes["kind"][nodes[0]]]
        edges.edge_index = torch.tensor(np.stack([owners(sizes), local[nodes]]))
        for name in modality.attributes:
            edges[name] = torch.tensor(np.asarray(pc.list_flatten(visits[name])))

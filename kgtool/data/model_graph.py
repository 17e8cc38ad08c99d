"""The part of a graph that one model is built on."""

from functools import cached_property

import numpy as np
import torch

from kgtool.data.graph import Edges, Graph
from kgtool.data.preprocessing import Preprocessing, known_nodes, unread_kinds
from kgtool.models.knowledge import EdgeType, Knowledge, Vocabulary
from kgtool.ragged import Array


class ModelGraph:
    """A model that reads no procedures gets the graph of an export that never had any.

    Their codes and edge types go. The nodes that only they brought in count as not known.

    Args:
        whole: The export's graph.
        preprocessing: What the model reads.

    Attributes:
        graph: That part.
        kept_codes: Its codes, as rows of the whole graph.
        code_row: The row here of each code of the whole graph, or -1.
        node_row: The row here of each of its nodes, or -1 if the model ignores its mentions.
    """

    def __init__(self, whole: Graph, preprocessing: Preprocessing) -> None:
        self.whole = whole
        self.preprocessing = preprocessing
        unread = unread_kinds(preprocessing.inputs)
        known = known_nodes(whole, preprocessing.inputs)
        order = np.argsort(~known, kind="stable")
        row = np.argsort(order)
        kept = np.ones(len(row), bool)
        kept[preprocessing.dropped_nodes] = False
        self.node_row: Array = np.where(kept, row, -1)
        self.kept_codes = np.flatnonzero(~whole.codes["kind"].isin(unread))
        self.code_row = np.full(len(whole.codes), -1)
        self.code_row[self.kept_codes] = np.arange(len(self.kept_codes))

        edges = {}
        for name, each in whole.edges.items():
            if name[0] not in unread and name[2] not in unread:
                stays = kept[each.edge_index].all(axis=0) & known[each.edge_index[0]]
                weight = None if each.edge_weight is None else each.edge_weight[stays]
                edges[name] = Edges(row[each.edge_index[:, stays]], weight)
        codes = whole.codes.iloc[self.kept_codes].reset_index(drop=True)
        is_reordered = (np.diff(order) < 0).any()
        self.graph = Graph(
            nodes=whole.nodes.assign(known=known).iloc[order].reset_index(drop=True),
            codes=codes.assign(node=row[codes["node"]]),
            edges=edges,
            x=whole.x[order] if whole.x is not None and is_reordered else whole.x,
            relations=whole.relations,
        )

    @cached_property
    def vocabulary(self) -> Vocabulary:
        codes = self.graph.codes
        return Vocabulary(
            keys=codes["key"].tolist(),
            kinds=codes["kind"].tolist(),
            ancestors=[list(above) for above in codes["ancestors"]],
            equivalents=[list(own) for own in self.graph.equivalents],
            uses=torch.tensor(codes["uses"].to_numpy()),
            node=torch.tensor(codes["node"].to_numpy()),
            known=int(codes["known"].sum()),
            inputs=self.preprocessing.inputs,
        )

    @cached_property
    def knowledge(self) -> Knowledge:
        nodes = self.graph.nodes
        edges = self.graph.edges
        kinds = sorted({*nodes["kind"].unique(), *(name[2] for name in edges)})
        sizes = [each.edge_index.shape[1] for each in edges.values()]
        weights = [
            np.ones(size, np.float32) if each.edge_weight is None else each.edge_weight
            for size, each in zip(sizes, edges.values(), strict=True)
        ]
        return Knowledge(
            vocabulary=self.vocabulary,
            node_keys=nodes["key"].tolist(),
            node_kind=torch.tensor(nodes["kind"].map(kinds.index).to_numpy()),
            known_nodes=int(nodes["known"].sum()),
            edge_index=torch.from_numpy(np.hstack([each.edge_index for each in edges.values()])),
            edge_type=torch.from_numpy(np.repeat(np.arange(len(sizes)), sizes)),
            edge_weight=torch.from_numpy(np.concatenate(weights)),
            edge_types=[
                EdgeType(name, kinds.index(name[2]), weighted=each.edge_weight is not None)
                for name, each in edges.items()
            ],
            x=None if self.graph.x is None else torch.from_numpy(self.graph.x),
            relations=self.whole.relations,
        )

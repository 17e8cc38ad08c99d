"""What an export reports about itself."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kgtool.data.export import Graph
from kgtool.export import SPLITS
from kgtool.export.vocabulary import keys_in
from kgtool.ragged import list_sizes


def graph_statistics(graph: Graph, visits: pa.Table, tree: pd.DataFrame) -> dict[str, Any]:
    """Edges count once per pair of nodes, whatever their direction."""
    nodes = len(graph.nodes)
    ends = np.sort(np.hstack([edges.edge_index for edges in graph.edges.values()]), axis=0)
    pairs = len(np.unique(ends[0] * nodes + ends[1]))
    return {
        "nodes": nodes,
        "known_nodes": int(graph.nodes["known"].sum()),
        "edges": pairs,
        "mean_degree": 2 * pairs / nodes,
        "isolated_share": float(np.mean(np.bincount(ends.ravel(), minlength=nodes) == 0)),
        "codes": len(graph.codes),
        "codes_with_concept_share": float(graph.codes["key"].map(tree["cui"]).notna().mean()),
        "mentions": int(list_sizes(visits["concepts"]).sum()),
    }


def split_statistics(graph: Graph, visits: pa.Table) -> dict[str, dict[str, Any]]:
    """Per split: its size, the share of nodes that it uses, and how many training never sees."""
    keys = graph.nodes["key"].to_numpy()
    node_of = dict(zip(graph.codes["key"], keys[graph.codes["node"]], strict=True))
    used, statistics = {}, {}
    for split in SPLITS:
        part = visits.filter(pc.equal(visits["split"], split))
        codes = keys_in(part, "diagnoses") | keys_in(part, "drugs")
        used[split] = {node_of[code] for code in codes} | keys_in(part, "concepts")
        statistics[split] = {
            "patients": len(part["patient"].unique()),
            "visits": len(part),
            "coverage": len(used[split]) / len(keys),
            "unseen": len(used[split] - used["train"]) / max(len(used[split]), 1),
        }
    return statistics

"""The entries of an export's manifest that follow from its graph and its visits."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgtool.data import SPLITS
from kgtool.data.graph import Graph
from kgtool.data.manifest import SplitStatistics
from kgtool.data.visits import input_shares, tokens_of
from kgtool.modalities import MODALITIES
from kgtool.ragged import list_sizes
from kgtool.stored import fingerprint


def describe(graph: Graph, visits: pa.Table) -> dict[str, Any]:
    """Those entries, for this ``graph`` and these ``visits``."""
    own = visits.select(["patient", "split"]).filter(pc.is_in(visits["split"], pa.array(SPLITS)))
    splits = dict(zip(own["patient"].to_pylist(), own["split"].to_pylist(), strict=True))
    return {
        "split": fingerprint(splits),
        "inputs": input_shares(visits),
        "statistics": _graph_statistics(graph, visits),
        "splits": _split_statistics(graph, visits),
        "edge_types": [list(names) for names in graph.edges],
    }


def _graph_statistics(graph: Graph, visits: pa.Table) -> dict[str, float]:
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
        "codes_with_concept_share": float(graph.codes["has_concept"].mean()),
        "mentions": int(list_sizes(visits["concepts"]).sum()),
    }


def _split_statistics(graph: Graph, visits: pa.Table) -> dict[str, SplitStatistics]:
    """Per split: its size, the share of nodes that it uses, and how many training never sees."""
    visits = visits.filter(pc.is_in(visits["split"], pa.array(SPLITS)))
    split = np.asarray(pc.index_in(visits["split"], pa.array(SPLITS)))
    used = np.zeros((len(SPLITS), len(graph.nodes)), bool)
    for modality in MODALITIES.values():
        rows, sizes = tokens_of(graph, visits, modality)
        used[np.repeat(split, sizes), graph.token_nodes(modality, rows)] = True
    statistics = {}
    for number, name in enumerate(SPLITS):
        patients = visits["patient"].filter(split == number)
        statistics[name] = SplitStatistics(
            patients=len(patients.unique()),
            visits=len(patients),
            coverage=float(used[number].mean()),
            unseen=float((used[number] & ~used[0]).sum() / max(used[number].sum(), 1)),
        )
    return statistics

"""The nodes and edges of the UMLS graph and of the two code trees.

A node that is not known receives messages from known nodes and sends none.
"""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from kgtool.data.export import Edges, Graph
from kgtool.export.vocabulary import known_first

Pair = tuple[str, str]


def tree_graph(codes: pd.DataFrame, tree: pd.DataFrame) -> Graph:
    """The ICD and ATC trees, undirected."""
    nodes = _with_ancestors(codes)
    nodes = known_first(nodes.assign(name=nodes["key"].map(tree["name"])))
    known, parents = set(nodes["key"][nodes["known"]]), tree["parents"].to_dict()
    edges = {}
    for kind in ("diagnosis", "drug"):
        own = nodes["key"][nodes["known"] & (nodes["kind"] == kind)]
        pairs = [(key, parent) for key in own for parent in parents[key]]
        pairs += _nearest_known(codes[codes["kind"] == kind], known)
        edges[kind, "tree", kind] = _edges(nodes, pairs)
    return Graph(nodes, codes.assign(node=_rows(nodes, codes["key"])), edges)


def umls_graph(
    codes: pd.DataFrame,
    tree: pd.DataFrame,
    concepts: pd.DataFrame,
    relations: Callable[[list[str]], list[Pair]],
) -> Graph:
    """The concepts of the codes, their ancestors and the notes, with every relation among them.

    ``concepts`` has the key, name and known flag of the notes' concepts. A code that UMLS lacks is
    a node of its own, under its own name and tied to its parent.
    """
    node_of = tree["cui"].fillna(tree.index.to_series())
    name_of = tree["concept_name"].fillna(tree["name"])
    of_codes = _with_ancestors(codes)
    own = of_codes[of_codes["key"].map(tree["cui"]).isna()]
    known_codes = set(of_codes["key"][of_codes["known"]])
    of_codes = of_codes.assign(name=of_codes["key"].map(name_of), key=of_codes["key"].map(node_of))
    nodes = known_first(pd.concat([of_codes, concepts]).assign(kind="concept"))

    ties = [(key, parent) for key in own["key"][own["known"]] for parent in tree["parents"][key]]
    ties += _nearest_known(codes[codes["key"].isin(own["key"])], known_codes)
    pairs = relations(nodes["key"].tolist()) + [(node_of[a], node_of[b]) for a, b in ties]
    edges = {("concept", "related", "concept"): _edges(nodes, pairs)}
    return Graph(nodes, codes.assign(node=_rows(nodes, codes["key"].map(node_of))), edges)


def _with_ancestors(codes: pd.DataFrame) -> pd.DataFrame:
    """The codes and the ancestors of the known ones. Those of the rest could send no message."""
    above = codes[codes["known"]].explode("ancestors").dropna(subset="ancestors")
    both = pd.concat([codes, above.assign(key=above["ancestors"])])
    return known_first(both[["key", "kind", "known"]].astype({"key": "str"}))


def _nearest_known(codes: pd.DataFrame, known: set[str]) -> list[Pair]:
    """Each code that is not known, paired with its nearest known ancestor."""
    pairs = []
    for key, ancestors in zip(codes["key"], codes["ancestors"], strict=True):
        if key not in known:
            pairs += [(key, ancestor) for ancestor in ancestors if ancestor in known][:1]
    return pairs


def _rows(nodes: pd.DataFrame, keys: Iterable[str]) -> np.ndarray:
    return np.asarray(pd.Index(nodes["key"]).get_indexer(pd.Index(list(keys), dtype="str")))


def _edges(nodes: pd.DataFrame, pairs: list[Pair]) -> Edges:
    """Each pair in both directions and once only, where both are nodes and the sender is known."""
    ends = _rows(nodes, (key for pair in pairs for key in pair)).reshape(-1, 2)
    ends = ends[(ends >= 0).all(axis=1)]
    source, target = np.concatenate([ends, ends[:, ::-1]]).T
    sends = nodes["known"].to_numpy()[source]
    target, source = np.divmod(np.unique(target[sends] * len(nodes) + source[sends]), len(nodes))
    return Edges(np.stack([source, target]))

"""The nodes and edges of the UMLS graph and of the code trees.

A node that is not known receives messages from known nodes and sends none.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from kgtool.data.graph import Edges, Graph, rows_of
from kgtool.export.vocabulary import ancestry, known_first
from kgtool.modalities import CODED

Pair = tuple[str, str]
_OPTIONAL_KINDS = [kind for kind, modality in CODED.items() if not modality.core]


def tree_graph(codes: pd.DataFrame, tree: pd.DataFrame) -> Graph:
    """An undirected tree for each kind of the ``codes``, with the parents and names in ``tree``."""
    nodes = with_ancestors(codes)
    nodes = nodes.assign(name=nodes["key"].map(tree["name"]), only_for=_optional_kind(nodes))
    parents = tree["parents"].to_dict()
    edges = {}
    for kind in CODED:
        own = nodes[nodes["kind"] == kind]
        known = own["key"][own["known"]]
        pairs = [(key, parent) for key in known for parent in parents[key]]
        pairs += _nearest_known(codes[codes["kind"] == kind], set(known))
        if CODED[kind].core or len(own):
            edges[kind, "tree", kind] = _edges(own, pairs)
    return Graph(nodes, codes.assign(node=rows_of(codes, nodes)), edges)


def umls_graph(
    codes: pd.DataFrame,
    tree: pd.DataFrame,
    concepts: pd.DataFrame,
    relations: Callable[[list[str]], list[Pair]],
) -> Graph:
    """The concepts of the codes, their ancestors and the notes, with every relation among them.

    A code that UMLS lacks is a node of its own, under its own name and tied to its parent. Where a
    known code has a relation to another code, that one joins the graph, with its ancestors.

    Args:
        codes: Those in use.
        tree: They and those others, with their parents, related codes and concepts.
        concepts: The key, name and known flag of the notes' concepts.
        relations: Gives the related pairs among some keys.
    """
    node_of = tree["cui"].fillna(tree.index.to_series())
    name_of = tree["concept_name"].fillna(tree["name"])
    lineage = with_ancestors(codes)
    paths = _with_related(lineage, tree)
    own = paths[paths["key"].map(tree["cui"]).isna()]
    of_codes = paths.assign(key=paths["key"].map(node_of), name=paths["key"].map(name_of))
    rows = pd.concat([of_codes, concepts.assign(kind="note")])
    # Of a concept's several rows the first counts, so those that every model has go first.
    rows = rows.sort_values("kind", key=lambda kind: kind.isin(_OPTIONAL_KINDS), kind="stable")
    nodes = known_first(rows.assign(kind="concept"))
    nodes = nodes.assign(only_for=nodes["key"].map(_only_for(rows)).astype("str"))

    ties = [(key, parent) for key in own["key"][own["known"]] for parent in tree["parents"][key]]
    for kind, without in codes[codes["key"].isin(own["key"])].groupby("kind"):
        is_known = lineage["known"] & (lineage["kind"] == kind)
        ties += _nearest_known(without, set(lineage["key"][is_known]))
    pairs = relations(nodes["key"].tolist()) + [(node_of[a], node_of[b]) for a, b in ties]
    edges = {("concept", "related", "concept"): _edges(nodes, pairs)}
    return Graph(nodes, codes.assign(node=_places(nodes, codes["key"].map(node_of))), edges)


def with_ancestors(codes: pd.DataFrame) -> pd.DataFrame:
    """The ``codes`` and the ancestors of the known ones. Those of the rest send no message."""
    above = codes[codes["known"]].explode("ancestors").dropna(subset="ancestors")
    both = pd.concat([codes, above.assign(key=above["ancestors"])])
    return known_first(both[["key", "kind", "known"]].astype({"key": "str"}))


def _with_related(paths: pd.DataFrame, tree: pd.DataFrame) -> pd.DataFrame:
    known = paths[paths["known"]]
    related = known.assign(key=known["key"].map(tree["related"])).explode("key").dropna()
    if related.empty:
        return paths
    related = related.drop_duplicates().astype({"key": "str"})
    related = related.assign(ancestors=related["key"].map(ancestry(tree)))
    return known_first(pd.concat([paths, with_ancestors(related)]))


def _only_for(rows: pd.DataFrame) -> dict[str, str]:
    """The kinds, with spaces, of each known key that only optional kinds of code bring in."""
    known = rows[rows["known"]]
    is_optional = known["kind"].isin(_OPTIONAL_KINDS)
    only = known[~known["key"].isin(known["key"][~is_optional])]
    kinds = defaultdict[str, set[str]](set)
    for key, kind in zip(only["key"], only["kind"], strict=True):
        kinds[key].add(kind)
    return {key: " ".join(sorted(own)) for key, own in kinds.items()}


def _optional_kind(rows: pd.DataFrame) -> "pd.Series[str]":
    return rows["kind"].where(rows["known"] & rows["kind"].isin(_OPTIONAL_KINDS))


def _nearest_known(codes: pd.DataFrame, known: set[str]) -> list[Pair]:
    """Each code that is not known, paired with its nearest known ancestor."""
    pairs = []
    for key, ancestors in zip(codes["key"], codes["ancestors"], strict=True):
        if key not in known:
            pairs += [(key, ancestor) for ancestor in ancestors if ancestor in known][:1]
    return pairs


def _places(nodes: pd.DataFrame, keys: Iterable[str]) -> np.ndarray:
    return np.asarray(pd.Index(nodes["key"]).get_indexer(pd.Index(list(keys), dtype="str")))


def _edges(nodes: pd.DataFrame, pairs: list[Pair]) -> Edges:
    """Each pair in both directions and once only, where both are nodes and the sender is known."""
    ends = _places(nodes, (key for pair in pairs for key in pair)).reshape(-1, 2)
    ends = ends[(ends >= 0).all(axis=1)]
    source, target = np.concatenate([ends, ends[:, ::-1]]).T
    sends = nodes["known"].to_numpy()[source]
    target, source = np.divmod(np.unique(target[sends] * len(nodes) + source[sends]), len(nodes))
    return Edges(nodes.index.to_numpy()[np.stack([source, target])])

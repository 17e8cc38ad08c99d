"""What gives tokens meaning to a reader: names, categories, passages and paths in the graph."""

from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from scipy.sparse.csgraph import dijkstra

from kgtool.cypher import statement
from kgtool.data.graph import Graph
from kgtool.database import Database
from kgtool.modalities import MODALITIES

MARGIN = 70  # characters on each side of a mention
LONGEST_PATH = 2  # edges
_NOTE_COLUMNS = ["visit", "note", "category", "key", "start", "end", "cue", "text", "time"]


@dataclass(frozen=True)
class Passage:
    """A mention, ``words``, in its note. ``cue`` is what negates it."""

    note: str
    category: str
    before: str
    words: str
    after: str
    cue: str | None


def named(tokens: pd.DataFrame, graph: Graph) -> pd.DataFrame:
    """The ``tokens`` with their key, name, known and node in the ``graph``, and codes' category.

    That is its highest ancestor that holds under half of the codes of its kind, such as a chapter.
    """
    in_notes = tokens["modality"].isin([n for n, each in MODALITIES.items() if not each.kind])
    sizes = graph.codes["kind"].value_counts().rename_axis("kind")
    shares = graph.codes.explode("ancestors").groupby(["kind", "ancestors"]).size() / sizes
    broad = set(shares[shares >= 0.5].index.get_level_values("ancestors"))
    codes = graph.codes.iloc[tokens["index"][~in_notes]].set_index(tokens.index[~in_notes])
    paths = zip(codes["key"], codes["ancestors"], strict=True)
    categories = [[key, *(each for each in path if each not in broad)][-1] for key, path in paths]
    codes = codes[["key", "name", "known", "node"]].assign(
        category=pd.Series(categories, codes.index, "str")
    )
    concepts = graph.nodes.iloc[tokens["index"][in_notes]][["key", "name", "known"]].reset_index(
        names="node"
    )
    return tokens.join(pd.concat([codes, concepts.set_index(tokens.index[in_notes])]))


def mentions(db: Database, dataset: str, visits: list[str], *, with_text: bool) -> pd.DataFrame:
    """A row per mention in the notes of these ``visits`` of a ``dataset``, the earliest first.

    The note's text is fetched only ``with_text``.
    """
    rows = db.stream(
        statement("explain/notes"), dataset=dataset, visits=visits, with_text=with_text
    )
    found = pd.DataFrame([tuple(row) for row in rows], columns=_NOTE_COLUMNS, dtype=object)
    found = found.explode(["key", "start", "end", "cue"]).dropna(subset="key")
    return found.assign(negated=found["cue"] != "")


def passage(mention: "pd.Series[Any]") -> Passage:
    """The words of a ``mention``, with the text on either side."""
    text = mention["text"]
    start = mention["start"]
    end = mention["end"]
    parts = text[max(start - MARGIN, 0) : start], text[start:end], text[end : end + MARGIN]
    before, words, after = (part.replace("\r", "").replace("\n", " ") for part in parts)
    return Passage(
        mention["note"],
        mention["category"],
        before,
        words,
        after,
        mention["cue"] or None,
    )


def tying_paths(graph: Graph, nodes: list[int]) -> list[list[int]]:
    """The ``graph``'s shortest paths between those ``nodes`` that are close, by fixed relations."""
    ends = np.hstack(
        [edges.edge_index for edges in graph.edges.values() if edges.edge_weight is None]
    )
    matrix = scipy.sparse.csr_array((np.ones(ends.shape[1]), ends), (len(graph.nodes),) * 2)
    options = {"directed": False, "unweighted": True, "limit": LONGEST_PATH}
    previous = (
        dijkstra(matrix, indices=nodes, return_predecessors=True, **options)[1] if nodes else []
    )
    paths = []
    joined = set[frozenset[int]]()
    for (row, first), (_, last) in combinations(enumerate(nodes), 2):
        path = [last]
        while previous[row][path[-1]] >= 0:
            path.append(int(previous[row][path[-1]]))
        steps = {frozenset(step) for step in pairwise(path)}
        if path[-1] == first and not steps <= joined:
            paths.append(path)
            joined |= steps
    return paths

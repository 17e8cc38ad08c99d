"""The concept graph and the codes, as an export and a run store them."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import safetensors.numpy

from kgtool.modalities import Modality
from kgtool.ragged import Array

_TABLES = ("taxonomy", "relations")  # earlier formats lack them
GRAPH_FILES = (
    "nodes.parquet",
    "codes.parquet",
    "graph.safetensors",
    *(f"{name}.parquet" for name in _TABLES),
)
RELATION_COLUMNS = ["source", "source_name", "relation", "target", "target_name", "ingredient"]
_NO_RELATIONS = pd.DataFrame(columns=RELATION_COLUMNS, dtype="str").assign(known=False)
EdgeType = tuple[str, str, str]


@dataclass(frozen=True)
class Edges:
    """Directed edges as node rows, ``[2, edges]``. Without weights, neighbours are averaged."""

    edge_index: Array
    edge_weight: Array | None = None


@dataclass(frozen=True, eq=False)
class Graph:
    """What a concept embedding is built on. A key is unique within its kind.

    Known rows come first: under the strict protocol, those of training patients.

    Attributes:
        nodes: key, name, kind and known. ``only_for`` has the kinds of code, such as ``procedure``,
            without all of which training would not know the node.
        codes: key, name, kind, known, uses in the known visits, label, node, ancestors, and its
            equivalents in other systems. With a list of labels, also what it is listed as, and any
            group.
        edges: By PyG's edge type.
        x: The nodes' name embeddings, in the graphs that have them.
        taxonomy: The key and name of the codes, of their equivalents, and of every code and concept
            above those, in a row for each parent. It serves conditions, and no model reads it.
        relations: Typed, directed edges between the keys of codes and concepts, which need not be
            nodes. A drug class has those of its ingredients, each with that ``ingredient``'s name.
            Those that are ``known`` were read for known codes.
    """

    nodes: pd.DataFrame
    codes: pd.DataFrame
    edges: dict[EdgeType, Edges]
    x: Array | None = None
    taxonomy: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(columns=["key", "name", "parent"], dtype="str")
    )
    relations: pd.DataFrame = field(default_factory=_NO_RELATIONS.copy)

    @property
    def equivalents(self) -> list[Any]:
        """Those of each code. Exports before format 4 have none."""
        column = self.codes.get("equivalents", [None] * len(self.codes))
        return [own if isinstance(own, list | np.ndarray) else [] for own in column]

    @classmethod
    def read(cls, folder: Path, edge_types: list[list[str]]) -> "Graph":
        """The graph in ``folder``, whose manifest lists these ``edge_types``."""
        tensors = safetensors.numpy.load_file(folder / "graph.safetensors")
        edges = {}
        for source, relation, target in edge_types:
            name = f"{source}.{relation}.{target}"
            edges[source, relation, target] = Edges(tensors[name], tensors.get(f"{name}.weight"))
        nodes = pd.read_parquet(folder / "nodes.parquet")
        if "only_for" not in nodes:  # before format 3, which brought procedures
            nodes["only_for"] = pd.Series(dtype="str")
        codes = pd.read_parquet(folder / "codes.parquet")
        if "uses" not in codes:  # before format 5
            codes["uses"] = codes["known"].astype(int)
        graph = cls(nodes, codes, edges, tensors.get("x"))
        files = {name: folder / f"{name}.parquet" for name in _TABLES}
        tables: dict[str, Any] = {
            name: pd.read_parquet(file) for name, file in files.items() if file.exists()
        }
        return replace(graph, **tables)

    def write(self, folder: Path) -> None:
        """Write the ``GRAPH_FILES`` into ``folder``."""
        tensors = {} if self.x is None else {"x": self.x}
        for edge_type, edges in self.edges.items():
            tensors[".".join(edge_type)] = np.ascontiguousarray(edges.edge_index)
            if edges.edge_weight is not None:
                tensors[".".join([*edge_type, "weight"])] = edges.edge_weight
        self.nodes.to_parquet(folder / "nodes.parquet", index=False)
        self.codes.to_parquet(folder / "codes.parquet", index=False)
        for name in _TABLES:
            getattr(self, name).to_parquet(folder / f"{name}.parquet", index=False)
        (folder / "graph.safetensors").write_bytes(safetensors.numpy.save(tensors))

    def label_names(self, kind: str) -> "pd.Series[str]":
        """For each code of this ``kind`` that is a label, by row: its group, or else its key."""
        labels = self.codes[self.codes["label"] & (self.codes["kind"] == kind)]
        return labels["group"].fillna(labels["key"]) if "group" in labels else labels["key"]

    def token_rows(self, modality: Modality, keys: pa.ChunkedArray) -> Array:
        """The ``keys`` of a ``modality`` as rows of the codes or of the nodes; -1 if absent."""
        table = self.codes[self.codes["kind"] == modality.kind] if modality.kind else self.nodes
        place = pc.index_in(keys, value_set=pa.array(table["key"], pa.string()))
        return np.asarray(np.append(table.index, -1)[np.asarray(place.fill_null(-1))])

    def token_nodes(self, modality: Modality, rows: Array) -> Array:
        """The nodes of these ``rows`` of a ``modality``."""
        return self.codes["node"].to_numpy()[rows] if modality.kind else rows


def rows_of(wanted: pd.DataFrame, table: pd.DataFrame) -> Array:
    """The row in ``table`` with the kind and key of each ``wanted`` one; -1 if absent."""
    index, target = (pd.Index(rows["kind"] + "\n" + rows["key"]) for rows in (table, wanted))
    return np.asarray(index.get_indexer(target))

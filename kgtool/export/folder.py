"""An export on disk. Opening one needs no database."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import safetensors.numpy

from kgtool.errors import KgtoolError
from kgtool.ragged import Array, list_sizes, offsets
from kgtool.stored import file_fingerprint, fingerprint, locate, now, read_manifest, write_manifest
from kgtool.text_table import text_table
from kgtool.workspace import Home, Workspace

if TYPE_CHECKING:
    from torch_geometric.data import HeteroData

FORMAT = 1
FILES = ("nodes.parquet", "codes.parquet", "visits.parquet", "graph.safetensors")
EdgeType = tuple[str, str, str]


@dataclass(frozen=True)
class Edges:
    """Directed edges as node rows, ``[2, edges]``. Without weights, neighbours are averaged."""

    edge_index: Array
    edge_weight: Array | None = None


@dataclass(frozen=True)
class Graph:
    """What a concept embedding is built on.

    ``nodes`` has key, name, kind and known; ``codes`` has key, name, kind, known, label, node and
    ancestors, and group where a label file groups them. Known rows come first: under the strict
    protocol, those of training patients.
    """

    nodes: pd.DataFrame
    codes: pd.DataFrame
    edges: dict[EdgeType, Edges]
    x: Array | None = None


@dataclass(frozen=True)
class Tokens:
    """One modality of all visits: visit ``i`` has the rows ``index[ptr[i]:ptr[i + 1]]``."""

    index: Array
    ptr: Array


@dataclass(frozen=True)
class Export:
    """A graph, visits and a patient split, fixed in a folder."""

    path: Path
    manifest: dict[str, Any]

    @cached_property
    def graph(self) -> Graph:
        tensors = safetensors.numpy.load_file(self.path / "graph.safetensors")
        edges = {}
        for source, relation, target in self.manifest["edge_types"]:
            name = f"{source}.{relation}.{target}"
            edges[source, relation, target] = Edges(tensors[name], tensors.get(f"{name}.weight"))
        nodes, codes = (pd.read_parquet(self.path / name) for name in FILES[:2])
        return Graph(nodes, codes, edges, tensors.get("x"))

    @cached_property
    def visits(self) -> pa.Table:
        """One row per visit, each patient's together and in order."""
        return pq.read_table(self.path / "visits.parquet")

    def holding(self, graph: Graph, visits: pa.Table) -> "Export":
        """An export like this one, but with this graph and these visits, in memory alone."""
        other = Export(self.path, self.manifest)
        vars(other).update(graph=graph, visits=visits)
        return other

    def tokens(self, column: str) -> Tokens:
        """``diagnoses`` or ``drugs`` as rows of the codes, or ``concepts`` as rows of the nodes."""
        vocabulary = self.graph.nodes if column == "concepts" else self.graph.codes
        keys = pc.list_flatten(self.visits[column])
        index = pc.index_in(keys, value_set=pa.array(vocabulary["key"], pa.string()))
        if index.null_count:
            absent = keys.filter(index.is_null()).to_pandas().value_counts()
            raise KgtoolError(
                f"{absent.index[0]} is in {absent.iloc[0]:,} visits but not in the graph of "
                f"{self.path} ({len(absent):,} such in all). Run `kgtool export` again."
            )
        return Tokens(np.asarray(index, dtype=np.int64), offsets(list_sizes(self.visits[column])))

    def to_hetero_data(self) -> "HeteroData":
        """The graph and the visits, for PyG."""
        from kgtool.export.hetero import hetero_data

        return hetero_data(self)

    def __str__(self) -> str:
        about, graph = self.manifest, self.manifest["statistics"]
        splits = text_table(
            ["split", "patients", "visits", "share of nodes used", "share of its nodes unseen"],
            [[name, *counts.values()] for name, counts in about["splits"].items()],
        )
        left_out = about.get("patients_left_out")
        lines = [
            f"{about['dataset']}, graph {about['graph']}, protocol {about['protocol']}",
            f"{graph['nodes']:,} nodes, {graph['edges']:,} edges, "
            f"mean degree {graph['mean_degree']:.2f}, {graph['isolated_share']:.1%} isolated",
            f"{graph['codes']:,} codes, {graph['codes_with_concept_share']:.1%} of them in UMLS; "
            f"{graph['mentions']:,} note concepts in visits",
            *([f"{left_out:,} patients are left out: the split omits them."] if left_out else []),
            *(_cohort_lines(about["cohort"]) if "cohort" in about else []),
            *(_label_lines(about["labels"]) if "labels" in about else []),
            f"\n{splits}\n\nExport: {self.path}\nNext: kgtool train",
        ]
        return "\n".join(lines)


def _cohort_lines(flow: dict[str, Any]) -> Iterator[str]:
    yield f"\nCohort {flow['name']}: {flow['kept']:,} of {flow['patients']:,} patients"
    for rule, count in flow["removed"].items():
        yield f"  {count:,} only train, as they have {rule}"
    if "forced" in flow:
        yield f"  {flow['forced']:,} are forced into training; ids differ from the published split"
    if count := flow.get("not_held_out"):
        yield f"  {count:,} that the split holds out are outside the cohort, and so train"


def _label_lines(about: dict[str, Any]) -> Iterator[str]:
    counts = {kind: about["labels"].get(kind, "default") for kind in ("diagnosis", "drug")}
    labels = " and ".join(f"{count} {kind} labels" for kind, count in counts.items())
    yield f"\n{about['listed']:,} listed codes; {labels}"
    if count := about["unmatched"]:
        yield f"  {count:,} match no code in use, such as {', '.join(about['unmatched_examples'])}"
    if count := about["held_out_only"]:
        yield f"  {count:,} are no labels, as only held-out patients have them"


def open_export(path: str | os.PathLike[str] | None = None, *, home: Home = None) -> Export:
    """Open an export by its folder or name, or else the workspace's latest."""
    folder = locate(path, Workspace.at(home).root / "exports", "manifest.json")
    if folder is None:
        raise KgtoolError("There is no export yet. Run `kgtool export`, or give --export DIR.")
    export = Export(folder, read_manifest(folder / "manifest.json", "export", FORMAT))
    for name, expected in export.manifest["files"].items():
        if not (folder / name).is_file() or file_fingerprint(folder / name) != expected:
            raise KgtoolError(f"{folder / name} is missing or changed. Copy or export it again.")
    return export


def write_export(folder: Path, graph: Graph, visits: pa.Table, about: dict[str, Any]) -> Export:
    """Write the files into an empty folder, the manifest last."""
    tensors = {} if graph.x is None else {"x": graph.x}
    for edge_type, edges in graph.edges.items():
        tensors[".".join(edge_type)] = np.ascontiguousarray(edges.edge_index)
        if edges.edge_weight is not None:
            tensors[".".join([*edge_type, "weight"])] = edges.edge_weight
    graph.nodes.to_parquet(folder / "nodes.parquet", index=False)
    graph.codes.to_parquet(folder / "codes.parquet", index=False)
    pq.write_table(visits, folder / "visits.parquet", compression="zstd")
    (folder / "graph.safetensors").write_bytes(safetensors.numpy.save(tensors))
    files = {name: file_fingerprint(folder / name) for name in FILES}
    content = {**about, "edge_types": [list(names) for names in graph.edges], "files": files}
    manifest = {"format": FORMAT, "fingerprint": fingerprint(content), "created": now(), **content}
    write_manifest(folder / "manifest.json", manifest)
    return Export(folder, manifest)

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

from kgtool.data.order_dates import at_end_of_day, orders_are_dates
from kgtool.errors import KgtoolError
from kgtool.ragged import Array, list_sizes, offsets
from kgtool.stored import file_fingerprint, fingerprint, locate, now, read_manifest, write_manifest
from kgtool.text_table import text_table
from kgtool.workspace import Home, Workspace

if TYPE_CHECKING:
    from torch_geometric.data import HeteroData

FORMAT = 2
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

    def label_names(self, kind: str) -> "pd.Series[str]":
        """For each code of this ``kind`` that is a label, by row: its group, or else its key."""
        labels = self.codes[self.codes["label"] & (self.codes["kind"] == kind)]
        return labels["group"].fillna(labels["key"]) if "group" in labels else labels["key"]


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
        visits = pq.read_table(self.path / "visits.parquet")
        if self.manifest["format"] == 1 and self.manifest["orders"]["dates_only"]:
            return at_end_of_day(visits)
        return visits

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
        from kgtool.data.hetero import hetero_data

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
            *(f"{n:,} visits are flagged {flag}." for flag, n in about.get("lacking", {}).items()),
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
    if unread := about.get("unread_columns"):
        yield f"  Columns not read: {', '.join(unread)}. To group codes, name that column label."


def open_export(path: str | os.PathLike[str] | None = None, *, home: Home = None) -> Export:
    """Open an export by its folder or name, or else the workspace's latest."""
    folder = locate(path, Workspace.at(home).path("exports"), "manifest.json")
    if folder is None:
        raise KgtoolError("There is no export yet. Run `kgtool export`, or give --export DIR.")
    export = Export(folder, read_manifest(folder / "manifest.json", "export", FORMAT))
    for name, expected in export.manifest["files"].items():
        if not (folder / name).is_file() or file_fingerprint(folder / name) != expected:
            raise KgtoolError(f"{folder / name} is missing or changed. Copy or export it again.")
    if export.manifest["format"] == 1:
        _migrate(export)
    return export


def _migrate(export: Export) -> None:
    """Format 1 did not record how the notes were read, and left dated orders at midnight."""
    about = export.manifest
    about["extraction"] = (
        {"method": None, "settings": {}} if about["statistics"]["mentions"] else None
    )
    orders = pq.read_table(export.path / "visits.parquet", columns=["split", "drug_times"])
    about["orders"]["dates_only"] = orders_are_dates(orders)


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
    for name in FILES:
        (folder / name).chmod(0o600)
    files = {name: file_fingerprint(folder / name) for name in FILES}
    content = {**about, "edge_types": [list(names) for names in graph.edges], "files": files}
    manifest = {"format": FORMAT, "fingerprint": fingerprint(content), "created": now(), **content}
    write_manifest(folder / "manifest.json", manifest)
    return Export(folder, manifest)

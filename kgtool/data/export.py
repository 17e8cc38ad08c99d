"""An export on disk. Opening one needs no database."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from kgtool.data.graph import GRAPH_FILES, Graph
from kgtool.data.manifest import FORMAT, ExportManifest
from kgtool.data.migration import migrate_manifest, migrate_visits
from kgtool.data.statistics import describe
from kgtool.data.summary import summary
from kgtool.errors import KgtoolError
from kgtool.stored import (
    checked,
    file_fingerprint,
    fingerprint,
    locate,
    now,
    read_manifest,
    require_unchanged,
    write_manifest,
)
from kgtool.workspace import File, Home, Workspace

if TYPE_CHECKING:
    from torch_geometric.data import HeteroData

FILES = (*GRAPH_FILES, "visits.parquet")


@dataclass(frozen=True)
class Export:
    """A graph, visits and a patient split, fixed in the folder ``path``."""

    path: Path
    manifest: ExportManifest

    @cached_property
    def graph(self) -> Graph:
        return Graph.read(self.path, self.manifest["edge_types"])

    @cached_property
    def visits(self) -> pa.Table:
        """One row per visit, each patient's together and in order."""
        return migrate_visits(pq.read_table(self.path / "visits.parquet"), self.manifest)

    def to_hetero_data(self, task: Any = None) -> "HeteroData":
        """The graph and the visits, for PyG.

        Args:
            task: As in ``train``, or a ``Task``. It adds ``sample`` nodes with labels and masks.
        """
        from kgtool.runs.hetero import hetero_data

        return hetero_data(self, task)

    def __str__(self) -> str:
        return f"{summary(self.manifest)}\n\nExport: {self.path}\nNext: kgtool train"


def open_export(path: File | None = None, *, home: Home = None) -> Export:
    """Open an export.

    Args:
        path: Its folder or name. By default, the workspace's latest.
        home: The workspace.
    """
    folder = locate(path, Workspace.at(home).path("exports"), "manifest.json")
    if folder is None:
        raise KgtoolError("There is no export yet. Run `kgtool export`, or give --export DIR.")
    file = folder / "manifest.json"
    stored = read_manifest(file, "export", FORMAT)
    require_unchanged(folder, stored.get("files", {}), "Copy or export it again")
    return Export(
        folder, checked(ExportManifest, stored, file, lambda m: migrate_manifest(m, folder))
    )


def write_export(folder: Path, graph: Graph, visits: pa.Table, about: dict[str, Any]) -> Export:
    """Write an export, the manifest last.

    Args:
        folder: An empty one.
        graph: The graph and the codes.
        visits: With their split.
        about: Those entries of the manifest that do not follow from the graph and the visits.
    """
    graph.write(folder)
    pq.write_table(visits, folder / "visits.parquet", compression="zstd")
    for name in FILES:
        (folder / name).chmod(0o600)
    content = about | describe(graph, visits)
    content["files"] = {name: file_fingerprint(folder / name) for name in FILES}
    stamps = {"format": FORMAT, "fingerprint": fingerprint(content), "created": now()}
    write_manifest(folder / "manifest.json", stamps | content)
    return Export(folder, checked(ExportManifest, stamps | content, folder / "manifest.json"))

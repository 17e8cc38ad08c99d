"""Where kgtool keeps its files, and the rule that it changes only what it made.

A folder is kgtool's if it is absent, holds nothing, or holds a file that only kgtool writes. Any
other is refused. That goes for the workspace, and for each subfolder that kgtool manages as a
whole. In the remaining subfolders, kgtool writes and deletes only under names that it has coined.
"""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import platformdirs

from kgtool.errors import KgtoolError

INTERNAL = ".kgtool-workspace"  # marks a workspace, and holds its locks and staged tables

_SERVER_SIGNS = ("server.lock", "writer.lock", "schema.lock", "run/server.json")
# A workspace may lack the mark: kgtool 0.1 made none, and a copy can leave hidden files behind.
_WORKSPACE_SIGNS = (
    INTERNAL,
    *(f"{folder}/{sign}" for folder in ("neo4j", "demo/neo4j") for sign in _SERVER_SIGNS),
    "demo/data/umls/**/MRCONSO.RRF",
    "exports/*/graph.safetensors",
    "matchers/*/bonus.npy",
    "runs/*/*.fitted.safetensors",
    "runs/*/*.scores.safetensors",
    "runs/.*-seed*.lock",
)
_MANAGED_WHOLE = {"neo4j": _SERVER_SIGNS}
_LITTER = {".DS_Store", ".gitignore", ".gitkeep", "Thumbs.db", "desktop.ini", "lost+found"}


@dataclass(frozen=True)
class Workspace:
    """The folder that holds the private database, exports and runs.

    An ``isolated`` workspace ignores ``NEO4J_URI``, so it never reaches the user's own server.
    """

    root: Path
    isolated: bool = False

    @classmethod
    def at(cls, home: "Home" = None) -> "Workspace":
        """The workspace at ``home``, else at ``KGTOOL_HOME``, else in the user's data folder."""
        if isinstance(home, Workspace):
            return home
        root = home or os.environ.get("KGTOOL_HOME") or platformdirs.user_data_dir("kgtool")
        return cls(Path(root).expanduser().resolve())

    def path(self, name: str) -> Path:
        """Where the subfolder ``name`` is, or would be. Nothing is made."""
        _require_own(self.root, _WORKSPACE_SIGNS)
        if name in _MANAGED_WHOLE:
            _require_own(self.root / name, _MANAGED_WHOLE[name])
        return self.root / name

    def folder(self, name: str) -> Path:
        """The subfolder ``name``, made on first use. Only its owner may enter it."""
        path = self.path(name)
        for folder in (self.root / INTERNAL, path):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return path


File: TypeAlias = str | os.PathLike[str]
Home: TypeAlias = Workspace | File | None


def download_cache() -> Path:
    """The folder for downloads, which all of a user's workspaces share."""
    return platformdirs.user_cache_path("kgtool", ensure_exists=True)


def _require_own(folder: Path, signs: tuple[str, ...]) -> None:
    if not folder.exists():
        return
    # Listed first, since another command may be making the workspace at this moment.
    entries = sorted(entry for entry in folder.iterdir() if entry.name not in _LITTER)
    if any(any(folder.glob(sign)) for sign in signs):
        return
    others = [entry for entry in entries if not entry.is_dir() or any(entry.iterdir())]
    if others:
        raise KgtoolError(
            f"{folder} holds {others[0].name}, which kgtool did not make, so it is left alone. "
            "For the workspace, give --home or KGTOOL_HOME a new or empty folder."
        )

"""Where kgtool keeps its files."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import platformdirs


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

    def folder(self, name: str) -> Path:
        """A subfolder, made on first use. It may hold patient data, so only its owner may enter."""
        path = self.root / name
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        return path


File: TypeAlias = str | os.PathLike[str]
Home: TypeAlias = Workspace | File | None


def download_cache() -> Path:
    """The folder for downloads, which all of a user's workspaces share."""
    return platformdirs.user_cache_path("kgtool", ensure_exists=True)

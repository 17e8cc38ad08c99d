"""Finding the files of a download, however deep it was unpacked."""

import os
from pathlib import Path

from kgtool.errors import KgtoolError

_DEPTH = 5
_ENDINGS = [kind + packed for kind in (".csv", ".tsv", ".txt") for packed in ("", ".gz")]


def files_under(path: Path) -> list[Path]:
    """The files in a folder and its subfolders, or the one file given. Hidden ones are left out."""
    if not path.exists():
        raise KgtoolError(f"{path} does not exist. Check the path.")
    found = [path] if path.is_file() else []
    for folder, subfolders, names in os.walk(path, followlinks=True):
        deeper = len(Path(folder).relative_to(path).parts) < _DEPTH
        subfolders[:] = [name for name in subfolders if deeper and not name.startswith(".")]
        found += [Path(folder, name) for name in names if not name.startswith(".")]
    return sorted(found)


def find_file(files: list[Path], stem: str, *endings: str) -> Path | None:
    """The file of that name in any letter case, with the first of the endings that there is."""
    found = [file for end in endings for file in files if file.name.lower() == stem + end]
    if others := [file for file in found if file.parent != found[0].parent]:
        raise KgtoolError(f"Both {found[0]} and {others[0]} are there. Give the folder of one.")
    return found[0] if found else None


def find_table(files: list[Path], name: str) -> Path | None:
    return find_file(files, name, *_ENDINGS, ".parquet")

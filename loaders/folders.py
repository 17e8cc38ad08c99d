"""Finding the files of a download, however deep it was unpacked."""

import os
import re
from pathlib import Path

from kgtool.errors import KgtoolError

_DEPTH = 5
_ENDINGS = [kind + packed for kind in (".csv", ".tsv", ".txt") for packed in ("", ".gz")]
# BigQuery numbers its shards with 12 digits. Spark and Arrow fill a folder with parts.
_SHARD = r"\d{12}|^part-\d"
_OTHER_FORMATS = r"\.(xls[xmb]?|ods|rds|rdata|feather|arrow|avro|jsonl?|pkl|zip|bz2|xz|zst)(\.gz)?$"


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


def find_table(files: list[Path], name: str) -> list[Path]:
    """A table's one file, or else its shards. The list is empty where there is no such table."""
    if file := find_file(files, name, *_ENDINGS, ".parquet"):
        return [file]
    named = [file for file in files if _table_of(file) == name]
    for ending in (*_ENDINGS, ".parquet", ".gz", *"0123456789"):
        shards = [file for file in named if file.name.lower().endswith(ending)]
        if shards := [file for file in shards if re.search(_SHARD, file.name)]:
            _require_all(shards)
            return shards
    for file in named:
        refuse_other_format(file)
    return []


def refuse_other_format(path: Path) -> None:
    if re.search(_OTHER_FORMATS, path.name.lower()):
        raise KgtoolError(f"Cannot read the format of {path}. Give CSV, gzipped CSV or Parquet.")


def _table_of(file: Path) -> str:
    """A shard with no name of its own takes its folder's."""
    name = re.sub(rf"[-_]?({_SHARD}).*", "", file.name) or file.absolute().parent.name
    return name.lower().partition(".")[0]


def _require_all(shards: list[Path]) -> None:
    first = shards[0]
    if others := [file for file in shards if file.parent != first.parent]:
        raise KgtoolError(f"Both {first} and {others[0]} are there. Give the folder of one.")
    for number, file in enumerate(shards):
        if not file.name.startswith("part-") and f"{number:012}" not in file.name:
            raise KgtoolError(f"Shard {number} is missing beside {first}. Download it again.")

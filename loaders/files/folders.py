"""Finding the tables of a download: a zip, or a folder however deep it was unpacked."""

import os
import re
import shutil
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import groupby
from pathlib import Path, PurePosixPath

from kgtool.errors import KgtoolError
from kgtool.loaders.files.archives import (
    named_damage,
    open_member,
    open_plain,
    open_zip,
    require_same,
)
from kgtool.loaders.staging import Staged

_DEPTH = 5
_READABLE = r"(\.(csv|tsv|txt)(\.gz)?|\.parquet)"
# BigQuery numbers its shards with 12 digits. Spark and Arrow fill a folder with parts.
_SHARD = r"\d{12}|^part-\d"
# What browsers and file managers put after the name of a second copy.
_COPY = r"( ?\(\d+\)|[-_ ]+copy( ?\(?\d+\)?)?|[-_ ]\d)?"
_NOT_DATA = r"\.(crc|html?|ipynb|log|md|md5|pdf|png|py|r|sas|sha\d*|sql)$"
_OTHER_FORMATS = (
    r"\.(xls[xmb]?|ods|rds|rdata|feather|arrow|avro|jsonl?|pkl|sas7bdat|xpt|dta|sav"
    r"|zip|bz2|xz|zst)(\.gz)?$"
)


class Download:
    """Finds tables by name, and tells ``staged`` which files it read and which tables are absent.

    Args:
        staged: The tables that the files are for.
        path: A folder, a zip or one file.
        archive: The zip, opened. Its members are unpacked one by one, as they are asked for.
    """

    def __init__(self, staged: Staged, path: Path, archive: zipfile.ZipFile | None) -> None:
        self.path = path
        self.root = staged.folder / uuid.uuid4().hex if archive else path
        self._staged = staged
        self._archive = archive
        self._closed: list[Path] = []
        if archive:
            self._members = {self.root / name: name for name in _visible_members(archive)}
            self._files = sorted(self._members)
        else:
            self._files = files_under(path, self._closed)

    def table(self, name: str, otherwise: str | None = None) -> list[Path]:
        """The one file of the table ``name``, or else its shards. The list is empty if absent.

        Where no file has that name, the regex ``otherwise`` stands in for it.
        """
        is_there = any(_table_of(file, name) for file in self._files)
        pattern = otherwise if otherwise and not is_there else name
        named = [file for file in self._files if _table_of(file, pattern)]
        shards = [file for file in named if _is_shard(file)]
        whole = [file for file in named if _is_whole(file, pattern)]
        copies = [[file] for file in sorted(whole, key=lambda file: len(file.name))]
        for _, alike in groupby(sorted(shards, key=_kind_of_shard), _kind_of_shard):
            copies.append(_require_all(list(alike)))
        self._staged.passed_over += [
            file.name
            for file in self._files
            if re.fullmatch(rf"{name}[-_ ](?!detail).*{_READABLE}", file.name.lower())
            and file not in named
        ]
        if named and not copies:
            raise _other_format(named[0])
        return self._only(name, copies)

    def needed(self, name: str, step: str) -> list[Path]:
        """As ``table``, but without the table ``name`` it is an error that ends in ``step``."""
        if found := self.table(name):
            return found
        raise KgtoolError(f"{self.path} has no {name} table (.csv, .csv.gz or .parquet). {step}.")

    def matching(self, pattern: str) -> list[Path]:
        """The files whose path, in lower case and from the download's top, ends in ``pattern``."""
        found = [
            file
            for file in self._files
            if re.search(f"{pattern}$", f"/{file.relative_to(self.root).as_posix().lower()}")
        ]
        self._unpack(found)
        self._staged.files += [self.path / file.relative_to(self.root) for file in found]
        return found

    def file(self, name: str) -> Path | None:
        """The file called ``name`` in any letter case, if there is one."""
        found = self._only(name, [[file] for file in self._files if file.name.lower() == name])
        return found[0] if found else None

    def _only(self, name: str, copies: list[list[Path]]) -> list[Path]:
        if not copies:
            if self._closed:
                raise KgtoolError(
                    f"Cannot look for {name} in {self._closed[0]}: permission denied. "
                    "Make that folder readable, or move it."
                )
            self._staged.absent.append(name)
            return []
        first = copies[0][0]
        if others := [copy[0] for copy in copies if copy[0].parent != first.parent]:
            raise KgtoolError(f"Both {first} and {others[0]} are there. Give the folder of one.")
        for copy in copies:
            self._unpack(copy)
        require_same([list(map(str, copy)) for copy in copies], open_plain)
        self._staged.files += [self.path / file.relative_to(self.root) for file in copies[0]]
        return copies[0]

    def _unpack(self, files: list[Path]) -> None:
        if self._archive is None:
            return
        for file in files:
            file.parent.mkdir(parents=True, exist_ok=True)
            with (
                named_damage(self.path),
                open_member(self._archive, self._members[file]) as packed,
                file.open("wb") as unpacked,
            ):
                shutil.copyfileobj(packed, unpacked)


@contextmanager
def open_download(staged: Staged, path: Path) -> Iterator[Download]:
    """The download at ``path``. Errors name its files by that path, not where they are unpacked."""
    with ExitStack() as opened:
        is_zip = path.is_file() and path.suffix.lower() == ".zip"
        download = Download(staged, path, opened.enter_context(open_zip(path)) if is_zip else None)
        try:
            yield download
        except KgtoolError as error:
            error.args = (str(error).replace(str(download.root), str(path)),)
            raise


def files_under(path: Path, closed: list[Path]) -> list[Path]:
    """The files in the folder ``path`` and below it, or that one file. Hidden ones are left out.

    Folders that cannot be read are added to ``closed``.
    """

    def note(error: OSError) -> None:
        if isinstance(error, PermissionError) and Path(error.filename).name != "lost+found":
            closed.append(Path(error.filename))

    if not path.exists():
        raise KgtoolError(f"{path} does not exist. Check the path.")
    found = [path] if path.is_file() else []
    for folder, subfolders, names in os.walk(path, onerror=note, followlinks=True):
        deeper = len(Path(folder).relative_to(path).parts) < _DEPTH
        subfolders[:] = [name for name in subfolders if deeper and not name.startswith(".")]
        found += [Path(folder, name) for name in names if not name.startswith(".")]
    return sorted(found)


def refuse_other_format(path: Path) -> None:
    """Refuse a ``path`` whose ending is that of a format which kgtool does not read."""
    if re.search(_OTHER_FORMATS, path.name.lower()):
        raise _other_format(path)


def _other_format(path: Path) -> KgtoolError:
    if path.suffix.lower() in (".part", ".partial", ".crdownload", ".download", ".tmp"):
        return KgtoolError(f"{path} is an unfinished download. Finish it, or move it away.")
    return KgtoolError(
        f"Cannot read the format of {path}. Give .csv, .csv.gz or .parquet, or move it away."
    )


def _visible_members(archive: zipfile.ZipFile) -> Iterator[str]:
    """Leaving out what starts with a dot or a root also keeps every member inside its folder."""
    for name in archive.namelist():
        parts = PurePosixPath(name.replace("\\", "/").removeprefix("./")).parts
        if not name.endswith("/") and not any(re.search(r"^[./]|:", part) for part in parts):
            yield name


def _table_of(file: Path, table: str) -> bool:
    """Whether the file is meant as that table. A shard with no name takes its folder's."""
    name = re.sub(rf"[-_]?({_SHARD}).*", "", file.name) or file.absolute().parent.name
    is_named = re.fullmatch(table + _COPY, name.lower().partition(".")[0])
    return bool(is_named) and not re.search(_NOT_DATA, file.name.lower())


def _is_whole(file: Path, table: str) -> bool:
    return bool(re.fullmatch(table + _COPY + _READABLE, _uncopied(file.name.lower())))


def _uncopied(name: str) -> str:
    """A second ``a.csv.gz`` may be called ``a.csv (1).gz``."""
    return re.sub(rf"{_COPY}\.gz$", ".gz", name)


def _is_shard(file: Path) -> bool:
    has_ending = re.search(rf"({_READABLE}|\.gz|\d)$", file.name.lower())
    return bool(has_ending and re.search(_SHARD, file.name))


def _kind_of_shard(file: Path) -> tuple[Path, str]:
    return file.parent, file.suffix.lower() if file.suffix[1:].isalpha() else ""


def _require_all(shards: list[Path]) -> list[Path]:
    for number, file in enumerate(shards):
        if not file.name.startswith("part-") and f"{number:012}" not in file.name:
            raise KgtoolError(f"Shard {number} is missing beside {shards[0]}. Download it again.")
    return shards

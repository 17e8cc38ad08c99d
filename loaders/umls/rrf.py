"""UMLS's RRF tables, streamed from a folder or a zip: plain, gzipped or in parts."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import product
from pathlib import Path, PurePosixPath
from string import ascii_lowercase
from typing import IO

import pyarrow as pa
from pyarrow import csv
from tqdm import tqdm

from kgtool.errors import KgtoolError
from kgtool.loaders.files.archives import blocks, open_member, open_plain, open_zip, require_same
from kgtool.loaders.files.folders import files_under
from kgtool.parallel import in_threads

COLUMNS = {
    "MRCONSO": "cui lat ts lui stt sui ispref aui saui scui sdui sab tty code str srl suppress cvf",
    "MRREL": "cui1 aui1 stype1 rel cui2 aui2 stype2 rela rui srui sab sl rg dir suppress cvf",
    "MRSTY": "cui tui stn sty atui cvf",
    "MRDEF": "cui aui atui satui sab def suppress cvf",
    "MRSAT": "cui lui sui metaui stype code atui satui atn sab atv suppress cvf",
    "MRCUI": "cui1 ver rel rela mapreason cui2 mapin",
    "MRRANK": "rank sab tty suppress",
    "MRFILES": "fil des fmt cls rws bts",
}
READY_MADE = "Download NLM's Metathesaurus Full Subset instead, or run MetamorphoSys first."
_NAME = re.compile(r"(MR[A-Z]+)\.RRF(?:\.([a-z]{2}))?(?:\.gz)?", re.IGNORECASE)
_CHUNK = 16 << 20


class Release:
    """The tables of the release at ``path``.

    ``opened`` closes its archives. ``rows`` says how many rows each table gave once it has been
    read.
    """

    def __init__(self, path: Path, opened: ExitStack) -> None:
        self.path = path
        self.rows: dict[str, int] = {}
        self._zip: zipfile.ZipFile | None = None
        self._closed: list[Path] = []
        names = [file.as_posix() for file in files_under(path, self._closed)]
        if path.is_file():
            self._zip = opened.enter_context(open_zip(path))
            names = sorted(self._zip.namelist())
        self._parts = self._find_parts(names)

    def has(self, table: str) -> bool:
        """Whether it holds this ``table``, such as ``MRSAT``."""
        return table in self._parts

    def files(self, table: str) -> list[Path]:
        """The files that hold ``table``, as paths within the zip if there is one."""
        names = self._parts.get(table, [])
        return [self.path / name if self._zip else Path(name) for name in names]

    def batches(self, table: str, wanted: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """The ``wanted`` columns of a ``table`` as text, with null for an empty field."""
        names = [*COLUMNS[table].split(), "end"]
        options = {
            "read_options": csv.ReadOptions(
                column_names=names, use_threads=False, block_size=2 * _CHUNK
            ),
            "parse_options": csv.ParseOptions(delimiter="|", quote_char=False),
            "convert_options": csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                include_columns=wanted,
                null_values=[""],
                strings_can_be_null=True,
            ),
        }

        def parse(chunk: bytes) -> pa.Table:
            try:
                return csv.read_csv(pa.BufferReader(chunk), **options)
            except pa.ArrowInvalid as error:
                fields = f"a row lacks its {len(names) - 1} fields, each ended by |"
                cause = "it is not UTF-8" if "UTF8" in str(error) else fields
                raise self._damaged(table, cause) from None

        self.rows[table] = 0
        for rows in in_threads(parse, self._chunks(table)):
            self.rows[table] += rows.num_rows
            yield from rows.to_batches()

    def _chunks(self, table: str) -> Iterator[bytes]:
        """Whole rows. A part can end inside a row, and even inside a character."""
        rest = b""
        with tqdm(desc=table, unit="B", unit_scale=True, disable=None, leave=False) as progress:
            for block in blocks(self._parts.get(table, []), self._open, _CHUNK):
                progress.update(len(block))
                whole, newline, rest = (rest + block).rpartition(b"\n")
                if newline:
                    yield whole + newline
                elif len(rest) > _CHUNK:
                    raise self._damaged(table, "a row is longer than 16 MB")
        if rest.rstrip(b"\r").count(b"|") == len(COLUMNS[table].split()):
            yield rest
        elif rest.strip():
            raise self._damaged(table, "it ends inside a row")

    def _open(self, name: str) -> IO[bytes]:
        return open_member(self._zip, name) if self._zip else open_plain(name)

    def _damaged(self, table: str, cause: str) -> KgtoolError:
        parts = self._parts[table]
        name = parts[-1]
        if (part := _part(name)) is not None:
            following = f"{table}.RRF.{_PARTS[_PARTS.index(part) + 1]}{name.rpartition(part)[2]}"
            name = f"{parts[0]} to {PurePosixPath(name).name}"
            cause += f", so {following} may be missing" if "ends" in cause else ""
        step = "Download it again" + (", or save it as UTF-8" if "UTF-8" in cause else "")
        return KgtoolError(f"Cannot read {name}: {cause}. {step}.")

    def _find_parts(self, names: list[str]) -> dict[str, list[str]]:
        found: dict[str, dict[str, list[str]]] = {}
        for name in names:
            path = PurePosixPath(name)
            if match := _NAME.fullmatch(path.name):
                found.setdefault(str(path.parent), {}).setdefault(match[1].upper(), []).append(name)
        folders = [folder for folder, tables in found.items() if "MRCONSO" in tables]
        if len(folders) > 1:
            raise KgtoolError(f"Both {folders[0]} and {folders[1]} hold a UMLS. Give one of them.")
        if not folders and any(name.endswith(".nlm") for name in names):
            raise KgtoolError(f"{self.path} is the full release, for MetamorphoSys. {READY_MADE}")
        tables = found[folders[0]] if folders else {}
        if missing := [name for name in ("MRCONSO", "MRSTY") if name not in tables]:
            if self._closed:
                raise KgtoolError(f"Cannot read {self._closed[0]}: permission denied.")
            raise KgtoolError(
                f"{self.path} has no {missing[0]}.RRF. Give a release with MRCONSO and MRSTY, "
                "such as NLM's Metathesaurus Full Subset."
            )
        for path in map(PurePosixPath, names):
            table = re.split(r"[ .(]", path.name.upper())[0]
            if str(path.parent) == folders[0] and table in COLUMNS.keys() - tables.keys():
                raise KgtoolError(f"{path} is not named {table}.RRF. Finish, rename or move it.")
        return {table: self._in_order(table, tables[table]) for table in tables.keys() & COLUMNS}

    def _in_order(self, table: str, names: list[str]) -> list[str]:
        """The whole file if there is one, else its parts. Plain copies go before gzipped ones."""
        copies = [[name] for name in names if _part(name) is None]
        parts = {_part(name): name for name in reversed(names) if _part(name)}
        if gaps := [part for part in _PARTS[: len(parts)] if part not in parts]:
            raise KgtoolError(f"The part {table}.RRF.{gaps[0]} is missing beside {names[0]}.")
        if parts:
            copies.append([parts[part] for part in _PARTS[: len(parts)]])
        require_same(copies, self._open)
        return copies[0]


_PARTS = ["".join(letters) for letters in product(ascii_lowercase, repeat=2)]


def _part(name: str) -> str | None:
    match = _NAME.fullmatch(PurePosixPath(name).name)
    return match[2] if match and match[2] != "gz" else None

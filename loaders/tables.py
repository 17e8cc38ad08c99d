"""Reading a CSV or Parquet table by column name, as whichever program last saved it."""

import csv
import glob
import gzip
import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any, Literal

import duckdb

from kgtool.errors import KgtoolError
from kgtool.loaders.staging import Staged
from kgtool.loaders.times import time_reader

Kind = Literal["id", "digits", "code", "integer", "flag", "time", "ndc", "text", "verbatim"]

_READERS = {
    "id": "as_id({})",
    "digits": "as_id({})",
    "code": "as_id({})",
    "integer": "try_cast(as_id({}) AS INTEGER)",
    "flag": "try_cast(as_id({}) AS BOOLEAN)",
    "ndc": "as_ndc({})",
    "text": "as_text({})",
    "verbatim": "{}",
}
_UNREAD = "{value} IS NULL AND as_text({cell}) IS NOT NULL"
_ROUNDED = ("rounded({cell})", "a spreadsheet has rounded. Use the file as it was downloaded")
_FAULTS = {
    "digits": (r"NOT regexp_full_match({value}, '\d+')", "is not plain digits. Correct it"),
    "integer": (_UNREAD, "is not a whole number. Correct it"),
    "flag": (_UNREAD, "is neither 0 nor 1. Correct it"),
    "ndc": _ROUNDED,
    "code": _ROUNDED,
}
_LONGEST_ROW = 8_000_000
_CAUSES = {
    "unterminated quote": "a quote is not closed, so the file may be cut off",
    "Expected Number of Columns": "a row has too few or too many cells, so it may be cut off",
    "Invalid unicode": "it is not UTF-8",
    "Maximum line size": f"a row is longer than the limit of {_LONGEST_ROW:,} bytes",
    "GZIP": "its compressed data is cut off or damaged",
    "invalid state": "its line endings or quotes are mixed",
}


class NoHeader(KgtoolError):
    """No line near the start of a file names an expected column."""


class Table:
    """A file and its header, which is the first line that names one of ``landmarks``."""

    def __init__(self, staged: Staged, path: Path, *landmarks: str) -> None:
        self.staged, self.path = staged, path
        self._pattern = glob.escape(str(path))
        self._parquet = path.suffix.lower() == ".parquet"
        self._compression = "gzip" if path.suffix.lower() == ".gz" else "none"
        self._open: Callable[..., IO[Any]] = gzip.open if self._compression == "gzip" else open
        self._skip, self._separator, self._has_rows = 0, ",", False
        with self._named_errors():
            self.header = self._parquet_header() if self._parquet else self._csv_header(landmarks)

    def read(self, name: str, needed: Mapping[str, Kind], **optional: Kind) -> None:
        """Make the view ``name`` of checked, typed columns. ``raw_<name>`` holds their text."""
        if missing := [column for column in needed if column not in self.header]:
            raise KgtoolError(f"{self.path} lacks the column {', '.join(missing)}.")
        kinds = {**needed, **optional}
        if twice := [column for column in kinds if self.header.count(column) > 1]:
            raise KgtoolError(f"{self.path} has two columns named {twice[0]}. Remove one.")
        self._copy(f"raw_{name}", kinds)
        times = [column for column, kind in kinds.items() if kind == "time"]
        readers = {**_READERS, "time": time_reader(self.staged, f"raw_{name}", times, self.path)}
        for column, kind in kinds.items():
            self._check(f"raw_{name}", column, kind, readers[kind].format(column))
        cells = ", ".join(f"{readers[kind].format(c)} AS {c}" for c, kind in kinds.items())
        view = f"SELECT rowid AS row, {cells} FROM raw_{name}"
        self.staged.sql.execute(f"CREATE OR REPLACE VIEW {name} AS {view}")

    def _parquet_header(self) -> list[str]:
        names = self.staged.column("DESCRIBE FROM read_parquet(?)", self._pattern)
        return [_column_name(name) for name in names]

    def _csv_header(self, landmarks: tuple[str, ...]) -> list[str]:
        with self._open(self.path, "rt", encoding="utf-8-sig") as file:
            for number, line in enumerate(islice(file, 50)):
                separator = max(",;\t|", key=line.count)
                cells = next(csv.reader([line[:100_000]], delimiter=separator), [])
                if set(names := [_column_name(cell) for cell in cells]) & set(landmarks):
                    self._skip, self._separator = number, separator
                    self._has_rows = any(rest.strip() for rest in islice(file, 50))
                    return names
        raise NoHeader(f"{self.path} has no header line that names {' or '.join(landmarks)}.")

    def _copy(self, table: str, kinds: Mapping[str, Kind]) -> None:
        places = {name: f"c{place}" for place, name in enumerate(self.header)}
        cells = ", ".join(f"{places.get(column, 'NULL')}::VARCHAR AS {column}" for column in kinds)
        names = [f"c{place}" for place in range(len(self.header))]
        create = f"CREATE OR REPLACE TABLE {table} AS SELECT {cells} FROM"
        with self._named_errors():
            if self._parquet:
                source = f"read_parquet(?) t({', '.join(names)})"
                self.staged.sql.execute(f"{create} {source}", [self._pattern])
            else:
                self._copy_csv(create, names)
        if self._has_rows and not self.staged.size(table):
            raise self._unreadable(_CAUSES["invalid state"])

    def _copy_csv(self, create: str, names: list[str]) -> None:
        query = f"""{create} read_csv(?, parallel = ?, auto_detect = false, header = true,
            skip = {self._skip}, delim = '{self._separator}', quote = '"', escape = '"',
            columns = {dict.fromkeys(names, "VARCHAR")}, compression = '{self._compression}',
            max_line_size = {_LONGEST_ROW}, buffer_size = {4 * _LONGEST_ROW})"""
        try:
            self.staged.sql.execute(query, [self._pattern, True])
        except (duckdb.InvalidInputException, duckdb.NotImplementedException):
            # The parallel reader can take lines of a note for rows. The serial one cannot, but it
            # silently drops a last row that is cut inside its quotes, so those are counted first.
            with self._open(self.path, "rb") as file:
                if sum(block.count(b'"') for block in iter(lambda: file.read(1 << 24), b"")) % 2:
                    raise
            self.staged.sql.execute(query, [self._pattern, False])

    def _check(self, table: str, column: str, kind: Kind, value: str) -> None:
        if kind not in _FAULTS:
            return
        test, problem = _FAULTS[kind][0].format(cell=column, value=value), _FAULTS[kind][1]
        for cell in self.staged.column(f"SELECT {column} FROM {table} WHERE {test} LIMIT 1"):
            raise KgtoolError(f"{self.path} has the {column} {cell[:40]!r}, which {problem}.")

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        """DuckDB's own message quotes the row, which may be a note, so it is never passed on."""
        try:
            yield
        except UnicodeError:
            raise self._unreadable(_CAUSES["Invalid unicode"]) from None
        except (EOFError, gzip.BadGzipFile, zlib.error):
            raise self._unreadable(_CAUSES["GZIP"]) from None
        except duckdb.Error as error:
            text = str(error)
            cause = next((cause for sign, cause in _CAUSES.items() if sign in text), None)
            if cause is None and not isinstance(error, duckdb.InvalidInputException):
                raise
            row = re.search(r"Error on Line: (\d+)", text)
            where = f" (row {row[1]})" if row else ""
            raise self._unreadable(f"{cause or 'it is cut off or damaged'}{where}") from None

    def _unreadable(self, cause: str) -> KgtoolError:
        return KgtoolError(f"Cannot read {self.path}: {cause}. Download or save it again.")


def _column_name(cell: str) -> str:
    return re.sub(r"[\s.-]+", "_", cell.strip().strip('"').lower())

"""One CSV or Parquet file: its column names, and its cells copied into DuckDB as text."""

import csv
import glob
import gzip
import re
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Literal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from kgtool.errors import KgtoolError
from kgtool.loaders.files.folders import refuse_other_format
from kgtool.loaders.staging import Staged
from kgtool.text_files import SAVE_AS_UTF8

# `as_<kind>` in cells.sql reads most kinds of column. For these, the whole column decides:
# - `time` is the clock as it is written, `instant` is moved to UTC, and `birth` may be a year.
# - `key` is an id that may be any text, and `number` may have a decimal comma.
Kind = Literal[
    "id", "digits", "icd", "ndc", "integer", "flag", "text", "name", "verbatim",
    "time", "instant", "birth", "key", "number",
]  # fmt: skip

LONGEST_ROW = 8_000_000
_HEADER_LINES = 50
_SHEET_ROWS = 1_048_576
_MIXED = "invalid state"
_OPEN = "unterminated quote"
_NOT_UTF8 = "it is not UTF-8 text"
# Signs in DuckDB's errors, and what they mean.
_CAUSES = {
    _OPEN: "a quote is not closed or not doubled, so the file may be cut off",
    "too few cells": "a row has too few cells, so the file may be cut off",
    "Expected Number of Columns": "a row has more cells than the header",
    "too many cells": "a row has more cells than the header, such as a row name",
    "Invalid unicode": _NOT_UTF8,
    "Maximum line size": f"a row is longer than the limit of {LONGEST_ROW:,} bytes",
    "GZIP": "its compressed data is cut off or damaged",
    _MIXED: "its line endings or quotes are mixed",
}


class NoHeader(KgtoolError):
    """No line near the start of a file names an expected column."""


class CsvFile:
    """Delimited text at ``path``. Its header is the first line that names one of ``landmarks``.

    With ``bare_tabs``, quotes are plain text in a file that has tabs and an unquoted header.
    """

    def __init__(self, path: Path, landmarks: Sequence[str], bare_tabs: bool) -> None:
        self.path = path
        self._compression = "gzip" if path.suffix.lower() == ".gz" else "none"
        self._open: Callable[..., IO[Any]] = gzip.open if self._compression == "gzip" else open
        with _named_errors(path), self._open(path, "rt", encoding="utf-8-sig", newline="") as file:
            lines = [file.readline(100_000) for _ in range(2 * _HEADER_LINES)]
        for number, line in enumerate(lines[:_HEADER_LINES]):
            self._skip = number
            self._separator = max(",;\t|", key=line.count)
            cells = next(csv.reader([line], delimiter=self._separator), [])
            self.header = [_column_name(cell) for cell in cells]
            if found := [place for place, name in enumerate(self.header) if name in landmarks]:
                # Files that were joined end to end repeat their header.
                self._landmark = found[0]
                self._heading = cells[found[0]]
                break
        else:
            raise NoHeader(
                f"{path} has no header line that names {' or '.join(landmarks)}. Save it with "
                "its column names, in UTF-8, separated by commas, semicolons, tabs or bars."
            )
        if lines[0].endswith("\r") and lines[1] == "\r\n":  # DuckDB would put the \n in a cell
            raise KgtoolError(f"The lines of {path} end in CR CR LF. Save it with LF or CR LF.")
        sample = "".join(lines[self._skip + 1 :]).replace("\r", "\n")
        self._has_rows = bool(sample.strip(f" \t\n{self._separator}"))
        # Postgres's text format quotes no cell. It writes \N for no value, and \n for a line break.
        self._escaped = (
            self._separator == "\t"
            and bool(re.search(r"(?m)(^|\t)\\N(\t|$)|\\n", sample))
            and not re.search(r'(?m)(^|\t)"([^"\t\n]|"")*("(\t|$)|$)', sample)
        )
        is_bare = bare_tabs and self._separator == "\t" and '"' not in lines[self._skip]
        self._quote = "" if self._escaped or is_bare else '"'

    def copy(self, staged: Staged, table: str, kinds: Mapping[str, Kind]) -> None:
        """Add the rows to ``table``, whose columns are those of ``kinds``."""
        cell = "unescaped(c{})" if self._escaped else "nullif(c{}, '')"
        cells = [cell.format(self.header.index(c)) if c in self.header else "NULL" for c in kinds]
        insert = f"INSERT INTO {table} SELECT {', '.join(cells)} FROM"
        with _named_errors(self.path):
            try:
                rows = self._insert(staged, f"{insert} {self._rows(len(self.header))}")
            except (duckdb.InvalidInputException, duckdb.NotImplementedException):
                rows = self._copy_untidy(staged, insert)
        if _SHEET_ROWS in (rows + 1, rows + 1 + self._skip):
            raise _cut_by_sheet(self.path)

    def _copy_untidy(self, staged: Staged, insert: str) -> int:
        """Read on one thread, which lines of a note cannot mislead, and skip lines of spaces."""
        try:
            rows = self._insert(staged, f"{insert} {self._whole_rows(strict=True)}")
        except duckdb.InvalidInputException as error:
            # After a quoted cell, the other line ending passes for a fault of the quote.
            if not (_MIXED in str(error) or (_OPEN in str(error) and self._mixes_endings())):
                raise
            rows = self._insert(staged, f"{insert} {self._whole_rows(strict=False)}")
        # On one thread, DuckDB is silent about a last row that is cut inside its quotes.
        if self._quote and sum(block.count(b'"') for block in self._blocks()) % 2:
            raise duckdb.InvalidInputException(_OPEN)
        return rows

    def _mixes_endings(self) -> bool:
        """Whether both LF and CR LF are there, outside quotes."""
        endings = set()
        quotes = 0
        for block in self._blocks():
            parts = block.split(b'"')
            outside = b"".join(parts[quotes % 2 :: 2])
            quotes += len(parts) - 1
            endings |= set(re.findall(rb"\r?\n", outside))
        return len(endings) > 1

    def _blocks(self) -> Iterator[bytes]:
        with self._open(self.path, "rb") as file:
            yield from iter(lambda: file.read(1 << 24) + file.readline(LONGEST_ROW), b"")

    def _whole_rows(self, *, strict: bool) -> str:
        """Every row but the blank ones. Unless it is strict, DuckDB reads mixed line endings."""
        # No cell equals this nullstr, so only the cells that a row lacks are null.
        options = "parallel = false, null_padding = true, nullstr = chr(1)"
        spare = len(self.header)
        last = max(place for place, name in enumerate(self.header) if name)
        line = f"' on Line: ' || (row_number() OVER () + {self._skip + 1})"
        return rf"""{self._rows(spare + 1, options, strict=strict)} QUALIFY CASE
            WHEN trim(c{spare}) <> '' THEN error('too many cells' || {line})
            WHEN c{last} IS NOT NULL THEN true
            WHEN regexp_matches(concat({", ".join(_places(spare))}), '\S')
            THEN error('too few cells' || {line}) END"""

    def _rows(self, width: int, options: str = "parallel = true", *, strict: bool = True) -> str:
        quote = self._quote
        return f"""read_csv(?, {options}, strict_mode = {strict}, auto_detect = false,
            header = true, skip = {self._skip}, delim = '{self._separator}', quote = '{quote}',
            escape = '{quote}', columns = {dict.fromkeys(_places(width), "VARCHAR")},
            compression = '{self._compression}', hive_partitioning = false,
            max_line_size = {LONGEST_ROW}, buffer_size = {4 * LONGEST_ROW})
            WHERE c{self._landmark} IS DISTINCT FROM ?"""

    def _insert(self, staged: Staged, query: str) -> int:
        rows = int(staged.column(query, glob.escape(str(self.path)), self._heading)[0])
        if self._has_rows and not rows:  # as when a title line ends unlike the header
            raise duckdb.InvalidInputException(_MIXED)
        return rows


class ParquetFile:
    """The Parquet file at ``path``."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with _named_errors(path):
            schema = pq.read_schema(path)
        self.header = [_column_name(name) for name in schema.names]
        self._types = schema.types

    def copy(self, staged: Staged, table: str, kinds: Mapping[str, Kind]) -> None:
        """Add the rows to ``table``, whose columns are those of ``kinds``."""
        cells = ", ".join(self._cell(column, kind) for column, kind in kinds.items())
        names = ", ".join(_places(len(self.header)))
        source = f"read_parquet(?, hive_partitioning = false) t({names})"
        with _named_errors(self.path):
            query = f"INSERT INTO {table} SELECT {cells} FROM {source}"
            if staged.column(query, glob.escape(str(self.path))) == [_SHEET_ROWS - 1]:
                raise _cut_by_sheet(self.path)

    def _cell(self, column: str, kind: Kind) -> str:
        if column not in self.header:
            return "NULL"
        place = self.header.index(column)
        cell = f"c{place}"
        type_ = self._types[place]
        if kind == "icd" and (pa.types.is_integer(type_) or pa.types.is_floating(type_)):
            raise KgtoolError(
                f"{self.path} holds {column} as numbers, so its codes have lost their leading "
                "zeros. Use the file as downloaded, or read and save that column as text."
            )
        if kind in ("id", "key", "digits", "ndc") and type_ == pa.float32():
            raise KgtoolError(
                f"{self.path} holds {column} as 32-bit floats, which round long numbers. "
                "Use the file as downloaded, or read and save that column as text."
            )
        if kind == "time" and re.fullmatch(r"\w+/[\w/+-]+", getattr(type_, "tz", None) or ""):
            return f"timezone('{type_.tz}', {cell})::VARCHAR"
        return f"{cell}::VARCHAR"


def open_file(path: Path, landmarks: Sequence[str], bare_tabs: bool) -> CsvFile | ParquetFile:
    """Open ``path`` as Parquet if it ends so, and else with ``landmarks`` and ``bare_tabs``."""
    if not path.is_file():
        raise KgtoolError(f"{path} is not a file. Check the path.")
    refuse_other_format(path)
    if path.suffix.lower() == ".parquet":
        return ParquetFile(path)
    return CsvFile(path, landmarks, bare_tabs)


def _places(width: int) -> list[str]:
    """Columns go by their place in SQL, so that no name from a file is ever part of a query."""
    return [f"c{place}" for place in range(width)]


def _column_name(cell: str) -> str:
    return re.sub(r"[\s.-]+", "_", cell.strip().strip('"').lower())


def _cut_by_sheet(path: Path) -> KgtoolError:
    return KgtoolError(
        f"{path} exactly fills a spreadsheet's {_SHEET_ROWS:,} rows, so the rest was cut off. "
        "Use the file as downloaded."
    )


@contextmanager
def _named_errors(path: Path) -> Iterator[None]:
    """DuckDB's own message quotes the row, which may be a note, so it is never passed on."""
    try:
        yield
    except UnicodeError:
        cause = _NOT_UTF8
    except (EOFError, gzip.BadGzipFile, zlib.error):
        cause = _CAUSES["GZIP"]
    except PermissionError:
        raise KgtoolError(f"Cannot read {path}: permission denied.") from None
    except (pa.ArrowInvalid, OSError):
        cause = "it is cut off or damaged"
    except duckdb.Error as error:
        text = str(error)
        cause = next((cause for sign, cause in _CAUSES.items() if sign in text), "")
        if not cause and not isinstance(error, duckdb.InvalidInputException):
            raise
        row = re.search(r"on Line: (\d+)", text)
        cause = (cause or "it is cut off or damaged") + (f" (row {row[1]})" if row else "")
    else:
        return
    step = SAVE_AS_UTF8 if cause.startswith(_NOT_UTF8) else "Download or save it again"
    raise KgtoolError(f"Cannot read {path}: {cause}. {step}.")

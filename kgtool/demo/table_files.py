"""Tables written a chunk at a time, as RRF or as gzipped CSV."""

import gzip
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

RRF_COLUMNS = {
    "MRCONSO": "CUI LAT TS LUI STT SUI ISPREF AUI SAUI SCUI SDUI SAB TTY CODE STR SRL SUPPRESS CVF",
    "MRREL": "CUI1 AUI1 STYPE1 REL CUI2 AUI2 STYPE2 RELA RUI SRUI SAB SL RG DIR SUPPRESS CVF",
    "MRSTY": "CUI TUI STN STY ATUI CVF",
    "MRDEF": "CUI AUI ATUI SATUI SAB DEF SUPPRESS CVF",
    "MRSAT": "CUI LUI SUI METAUI STYPE CODE ATUI SATUI ATN SAB ATV SUPPRESS CVF",
}


class TableFiles:
    """Appends rows to the tables of one folder. A column that the rows lack stays empty."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.rows: Counter[str] = Counter()

    def rrf(self, name: str, rows: pd.DataFrame) -> None:
        """Add ``rows`` to the UMLS table ``name``.

        RRF has no quoting, which Arrow's CSV writer insists on.
        """
        table = _select(rows, RRF_COLUMNS[name].split())
        fields = [column.cast(pa.string()) for column in table.columns]
        lines = pc.binary_join_element_wise(*fields, "\n", "|", null_handling="replace")
        with self._open(f"{name}.RRF", len(rows)) as file:
            file.write("".join(lines.to_pylist()).encode())

    def csv(self, name: str, columns: Mapping[str, str], rows: pd.DataFrame) -> None:
        """Add to the MIMIC table ``name``.

        ``columns`` maps each heading to a column of ``rows``.
        """
        first = name not in self.rows
        rows = rows.assign(row_id=range(self.rows[name] + 1, self.rows[name] + len(rows) + 1))
        table = _select(rows, list(columns.values())).rename_columns(list(columns))
        with (
            self._open(name, len(rows)) as file,
            gzip.GzipFile(fileobj=file, mode="wb", compresslevel=1, mtime=0) as packed,
        ):
            csv.write_csv(table, packed, csv.WriteOptions(include_header=first))

    def _open(self, name: str, rows: int) -> Any:
        mode = "ab" if name in self.rows else "wb"
        self.rows[name] += rows
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        return (self.folder / name).open(mode)


def _select(rows: pd.DataFrame, columns: list[str]) -> pa.Table:
    arrays = [pa.array(rows[name]) if name in rows else pa.nulls(len(rows)) for name in columns]
    return pa.table(arrays, names=columns)

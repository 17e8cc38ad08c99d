"""Dates and times in any common spelling, without guessing between day and month."""

import re
from collections.abc import Sequence
from pathlib import Path

from kgtool.errors import KgtoolError
from kgtool.loaders.staging import Staged

_ISO = "iso_{1}({0})"
_CLOCKS = (" %H:%M:%S", " %H:%M", "", " %I:%M:%S %p", " %I:%M %p", ":%H:%M:%S")
_CLEAR = (
    *("%d.%m.%Y", "%Y.%m.%d", "%Y%m%d", "%d-%b-%Y", "%d%b%Y", "%Y-%m-%d", "%Y/%m/%d"),
    *("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
)
_ORDERS = (("%m/%d/%Y", "%m-%d-%Y"), ("%d/%m/%Y", "%d-%m-%Y"))


def time_reader(
    staged: Staged, table: str, columns: Sequence[str], path: Path, has_notes: bool
) -> str:
    """The SQL, with ``{0}`` for a column and ``{1}`` for its kind, that reads all these times.

    They are the ``columns`` of ``table``, and ``path`` names their file in errors. If it
    ``has_notes``, no words of it are quoted.
    """
    if not columns:
        return _ISO
    cells = " UNION ALL ".join(f"SELECT {column} AS cell FROM {table}" for column in columns)
    staged.sql.execute(
        f"""CREATE OR REPLACE TABLE spelt AS SELECT DISTINCT cell FROM ({cells})
        WHERE CASE WHEN iso_time(cell) IS NULL THEN as_text(cell) IS NOT NULL END"""
    )
    if not staged.size("spelt"):
        return _ISO

    def first(condition: str) -> list[str]:
        return staged.column(f"SELECT cell[:40] FROM spelt WHERE {condition} LIMIT 1")

    readers = [_reader(staged, order) for order in _ORDERS]
    month_first, day_first = values = [reader.format("cell", "time") for reader in readers]
    fitting = [r for r, value in zip(readers, values, strict=True) if not first(f"{value} IS NULL")]
    if not fitting:
        cell = first(f"coalesce({month_first}, {day_first}) IS NULL")
        problem = _unread(cell[0]) if cell else "both day-first and month-first dates"
        if has_notes and cell and re.search(r"[^\W\d]{4}", cell[0]):
            problem = "words in place of a time, as when a long note spills into the next rows"
    elif len(fitting) == 2 and (cell := first(f"{month_first} <> {day_first}")):
        problem = f"the date {cell[0]!r}, where the day or the month could come first"
    else:
        return fitting[0]
    raise KgtoolError(f"{path} has {problem}. Save times as YYYY-MM-DD HH:MM:SS.")


def _unread(cell: str) -> str:
    if re.fullmatch(r"-?\d+([.,]\d+)?", cell.strip()):
        # Excel counts from 1900 or 1904, SAS from 1960 and R from 1970.
        return f"the time {cell!r}, a serial number that does not say which day it counts from"
    if re.match(r"\s*\d\d?[/.-]\w{1,3}[/.-]\d\d\b", cell):
        return f"the time {cell!r}, whose year lacks its century"
    return f"the time {cell!r}"


def _reader(staged: Staged, order: Sequence[str]) -> str:
    formats = [date + clock for date in (*order, *_CLEAR) for clock in _CLOCKS]
    # Each miss costs time on every row, so the formats that a sample uses are tried first.
    counts = ", ".join(f"count(try_strptime(trim(cell), '{format_}'))" for format_ in formats)
    hits = staged.column(f"SELECT [{counts}] FROM (FROM spelt LIMIT 100)")[0]
    formats = sorted(formats, key=lambda format_: -hits[formats.index(format_)])
    return f"coalesce({_ISO}, plausible(try_strptime(trim({{0}}), {formats})))"

"""Measured values, with a decimal point or a decimal comma, without guessing between them."""

from pathlib import Path

from kgtool.errors import KgtoolError
from kgtool.loaders.staging import Staged

# A result past the range of its test, such as <0.01, counts as that bound.
_BARE = r"regexp_replace(narrow({0}), '^\s*[<>≤≥]=?|\p{{Zs}}', '', 'g')"
_POINT = (
    f"finite(coalesce(try_cast({{0}} AS DOUBLE), try_cast(replace({_BARE}, ',', '') AS DOUBLE)))"
)
_COMMA = f"finite(try_cast(replace(replace({_BARE}, '.', ''), ',', '.') AS DOUBLE))"
_GROUPED = r"[-+]?([1-9]\d{{0,2}}(\{0}\d{{3}})+|\d*)(\{1}\d+)?([eE][-+]?\d+)?"


def number_reader(staged: Staged, table: str, column: str, path: Path) -> str:
    """The SQL that reads a ``column`` of ``table``. Words give null. ``path`` is for errors."""

    def first(condition: str) -> list[str]:
        cells = f"SELECT {_BARE.format(column)} AS cell FROM {table}"
        numeric = r"regexp_full_match(cell, '[-+]?[\d.,]*\d([eE][-+]?\d+)?')"
        return staged.column(f"FROM ({cells}) WHERE {numeric} AND {condition} LIMIT 1")

    has_comma = staged.column(f"SELECT 1 FROM {table} WHERE contains({column}, ',') LIMIT 1")
    if not (has_comma and (example := first("contains(cell, ',')"))):
        return _POINT.format(column)
    fitting = [
        reader
        for reader, marks in ((_POINT, ",."), (_COMMA, ".,"))
        if not first(f"NOT regexp_full_match(cell, '{_GROUPED.format(*marks)}')")
    ]
    if len(fitting) != 1:
        raise KgtoolError(
            f"{path} has the {column} {example[0]!r}, whose comma may mark decimals or thousands. "
            "Save numbers with a decimal point and no commas."
        )
    return fitting[0].format(column)

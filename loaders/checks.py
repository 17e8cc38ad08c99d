"""The checks that all readers share."""

from pathlib import Path

from kgtool.errors import KgtoolError
from kgtool.loaders.files.formats import LONGEST_ROW
from kgtool.loaders.staging import Staged

# What common codes look like without their leading zeros.
_STRIPPED = {
    "ICD9CM": ["389", "380", "845", "414", "3811", "3812", "3819", "3842", "3849", "4104", "7054"],
    "ICD9PROC": ["124", "131", "139", "153", "159", "309", "331", "353", "359", "390", "391"],
}
# A spreadsheet's cell holds 32,767 characters, or a few less when they come from a CSV file.
_FULL_CELL = range(32_750, 32_768)


def check_codes(staged: Staged, path: Path, system: str, rows: str = "event_rows") -> None:
    """Refuse codes that were read as numbers: 0389, sepsis, would pass for 389, hearing loss.

    ``system`` is that of the codes in the table ``rows``, and ``path`` names their file.
    """
    query = f"""
        WITH used AS (SELECT DISTINCT cell, code FROM {rows} WHERE system = $1),
             listed AS (SELECT code FROM titles WHERE system = $1)
        SELECT cell FROM used
        WHERE (NOT well_formed($1, code)
               AND regexp_full_match(cell, '[0-9][0-9.,]*(E\\+?[0-9]+)?|INF'))
           OR (NOT EXISTS (FROM used WHERE cell LIKE '0%') AND (
               -- A file of categories, such as 414, has no longer codes without a dot.
               (list_contains($2::TEXT[], cell) AND EXISTS (FROM used WHERE cell ~ '[0-9]{{4,5}}'))
               OR (code NOT IN (FROM listed) AND (printed($1, '0' || cell) IN (FROM listed)
                                               OR printed($1, '00' || cell) IN (FROM listed)))))
           -- 428.0, 250.00 and 272.0, in a file whose codes have dots
           OR (cell IN ('428', '250', '272') AND $1 = 'ICD9CM'
               AND (SELECT bool_and(cell NOT LIKE '%0') FROM used WHERE cell LIKE '%.%'))
        ORDER BY cell LIMIT 1"""
    for cell in staged.column(query, system, _STRIPPED.get(system, [])):
        raise KgtoolError(
            f"{path} has the {system} code {cell!r}, so its codes were saved as numbers and have "
            "lost their leading zeros, or those after the dot. Use the file as downloaded, "
            "or save that column as text."
        )


def refuse_conflicts(staged: Staged, table: str, path: Path, column: str) -> None:
    """Refuse a ``table`` that has an id twice, which came from this ``column`` of ``path``."""
    for repeated in staged.column(
        f"SELECT id FROM {table} GROUP BY id HAVING count(*) > 1 LIMIT 1"
    ):
        raise KgtoolError(f"{path} has different rows for the {column} {repeated}. Keep one.")


def count_rows(
    staged: Staged, name: str, rows: str, path: Path, merged_into: str | None = None
) -> None:
    """Count a file's rows, and refuse it if most are malformed or none belongs to a visit.

    Args:
        staged: The load's tables.
        name: The file's name in the report.
        rows: A table of its rows, each with its ``reason`` for being dropped, or null.
        path: The file, for errors.
        merged_into: As for ``Staged.count``.
    """
    count = staged.count(name, rows, merged_into=merged_into)
    unmatched = count.dropped.get("unknown patient", 0) + count.dropped.get("unknown visit", 0)
    if unmatched and not count.kept:
        raise KgtoolError(
            f"No id in {path} matches those of the patients and visits. "
            "Check that the tables come from one download."
        )
    if count.dropped.get("malformed code", 0) > count.kept:
        raise KgtoolError(f"Most codes in {path} are malformed. Use the file as downloaded.")


def check_ndcs(staged: Staged, path: Path, cells: str) -> None:
    """Refuse NDCs that may lack a zero in any of their parts.

    The query ``cells`` gives them as ``ndc``, as they are written in ``path``.
    """
    query = rf"""SELECT length(as_id(ndc)), min(ndc) FROM ({cells})
        WHERE regexp_full_match(as_id(ndc), '\d{{2,11}}') AND as_ndc(ndc) IS NOT NULL GROUP BY 1"""
    by_length = dict(staged.sql.execute(query).fetchall())
    # Only 11-digit codes without their leading zeros come both longer and shorter than ten digits.
    if (short := by_length.keys() - {11}) and (11 not in by_length or short == {10}):
        raise KgtoolError(
            f"{path} has the NDC {by_length[max(short)]}, which may have had ten digits. "
            "Those do not say which part lacks a zero. "
            "Write NDCs with their dashes, or with 11 digits."
        )


def check_notes(staged: Staged, path: Path) -> None:
    """Refuse the ``note_rows`` of ``path`` if one is too long, or a spreadsheet has cut it."""
    if staged.size(f"(FROM note_rows WHERE bytes > {LONGEST_ROW})"):
        raise KgtoolError(f"{path} has a note past the limit of {LONGEST_ROW:,} bytes. Shorten it.")
    if (longest := staged.column("SELECT max(long_length) FROM note_rows")[0]) in _FULL_CELL:
        raise KgtoolError(
            f"The longest notes of {path} end at {longest:,} characters, where a spreadsheet cuts "
            "a cell off. Use the file as downloaded."
        )

"""What a dataset's reader has to give, and the checks that all readers share.

A reader sets ``staged.source``, calls ``start_tables``, fills the tables below, counts the rows of
each file with ``count_rows``, and ends with ``describe_visits``.

people      id, and any of sex, death and split
stays       patient, id, place (orders equal times), admitted, discharged, died, age, type, flags
code_rows   kind, visit, system, cell (as written), code (as printed), rank, reason (to drop it)
order_rows  visit, ndc, name, route, start, main, reason
titles      system, code, title

The reader creates the first two. Further columns of ``people`` become properties of a patient.
"""

from pathlib import Path

from kgtool.datasets import DATASETS
from kgtool.errors import KgtoolError
from kgtool.loaders.staging import Part, Staged

ORDERS = Part("orders", "PRESCRIBED")
PROCEDURES = Part("procedures", "UNDERWENT")

# What common codes look like without their leading zeros.
_STRIPPED = {
    "ICD9CM": ["389", "380", "845", "414", "3811", "3812", "3819", "3842", "3849", "4104", "7054"],
    "ICD9PROC": ["124", "131", "139", "153", "159", "309", "331", "353", "359", "390", "391"],
}


def start_tables(staged: Staged) -> None:
    """Make the tables of ``staged`` that a reader inserts into, empty."""
    staged.run("sql/empty_tables")


def describe_visits(staged: Staged, contents: str = "sql/icd_contents") -> None:
    """Make the graph from ``people`` and ``stays``. The script ``contents`` fills the visits."""
    staged.run("sql/visits", dataset=staged.source)
    staged.run(contents)
    staged.sql.execute(f"ALTER TABLE codes RENAME title TO {staged.source}_name")
    staged.nodes |= {"Patient": "patients", "Visit": "visits", "Drug": "drugs", "Code": "codes"}
    staged.edges |= {
        ("Patient", "HAD_VISIT", "Visit"): "had_visit",
        ("Visit", "NEXT", "Visit"): "next_visit",
        ("Visit", "DIAGNOSED", "Code"): "diagnosed",
        ("Visit", "UNDERWENT", "Code"): "underwent",
        ("Visit", "PRESCRIBED", "Drug"): "prescribed",
    }


def summarise_contents(staged: Staged) -> None:
    """Record on the load what later commands need to know of the notes and of the reasons."""
    staged.properties.pop("notes", None)
    if "Note" in staged.nodes and staged.size("notes"):
        staged.properties["notes"] = staged.digest("notes", "has_note")
    if DATASETS[staged.source].reasons:
        with_reasons = staged.size("(FROM prescribed WHERE reasons IS NOT NULL)")
        staged.properties["reasons"] = with_reasons > 0


def check_codes(staged: Staged, path: Path, system: str) -> None:
    """Refuse codes that were read as numbers: 0389, sepsis, would pass for 389, hearing loss.

    ``system`` is that of the codes, and ``path`` names their file in the error.
    """
    query = """
        WITH used AS (SELECT DISTINCT cell, code FROM code_rows WHERE system = $1),
             listed AS (SELECT code FROM titles WHERE system = $1)
        SELECT cell FROM used
        WHERE (NOT well_formed($1, code)
               AND regexp_full_match(cell, '[0-9][0-9.,]*(E\\+?[0-9]+)?|INF'))
           OR (NOT EXISTS (FROM used WHERE cell LIKE '0%') AND (list_contains($2::TEXT[], cell) OR (
               code NOT IN (FROM listed) AND (printed($1, '0' || cell) IN (FROM listed)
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

"""The four tables that a dataset's reader fills. They are checked and counted here, for all.

A reader calls ``start_tables``, then ``add_patients``, ``add_visits``, ``add_events`` and
``add_notes`` in that order, and ends with ``describe_visits``. Each takes a query, which gives any
of these columns. A row with a ``reason`` is dropped and counted under it.

patients  patient, sex, birth, death, race, split
visits    patient, visit, admitted, discharged, died, age, type, site, episode, flags
events    patient, visit, time, known (if later), kind, system, code, name, rank;
          for labs, value; for drugs, ndc, route, main
notes     row, id, patient, visit, time, category, text

Events and notes need a visit or a time. A reader may also insert the names of codes into
``titles``, and relations between codes into ``relation_rows``.
"""

from pathlib import Path

from kgtool.datasets import DATASETS
from kgtool.errors import KgtoolError
from kgtool.loaders.checks import check_codes, check_notes, count_rows, refuse_conflicts
from kgtool.loaders.labs import aggregate_labs
from kgtool.loaders.staging import Part, Staged

ORDERS = Part("orders", "PRESCRIBED")
PROCEDURES = Part("procedures", "UNDERWENT")
LABS = Part("labs", "MEASURED")
NOTES = Part("notes", "HAS_NOTE")

CODE_EDGES = {
    ("Code", "CHILD_OF", "Code"): "code_parents",
    ("Code", "RELATED", "Code"): "code_relations",
}
_EACH_ROW = """(SELECT if(bool_or(reason IS NULL), NULL, min(reason)) AS reason
    FROM event_rows GROUP BY row)"""


def start_tables(staged: Staged, kind: str) -> None:
    """Begin a dataset of this ``kind``, as ``DATASETS`` names it."""
    staged.identify(kind)
    staged.run("sql/empty_tables", dataset=staged.source, day_visits=DATASETS[kind].day_visits)


def add_patients(staged: Staged, name: str | None, rows: str, path: Path, key: str) -> None:
    """Take the patients.

    Args:
        staged: The load's tables.
        name: The table's name in the report, or ``None`` if its rows are not a file's.
        rows: The query.
        path: The file, for errors.
        key: Its column of ids, for errors.
    """
    _give(staged, "patient", rows)
    staged.run("sql/patients")
    refuse_conflicts(staged, "known_patients", path, key)
    if name:
        count_rows(staged, name, "patient_rows", path, merged_into="known_patients")


def add_visits(staged: Staged, name: str | None, rows: str, path: Path, key: str) -> None:
    """Take the visits. ``name``, ``rows``, ``path`` and ``key`` are as for ``add_patients``."""
    _give(staged, "visit", rows)
    staged.run("sql/listed_visits")
    refuse_conflicts(staged, "listed_visits", path, key)
    if name:
        count_rows(staged, name, "visit_rows", path, merged_into="listed_visits")


def add_events(staged: Staged, name: str, rows: str, path: Path, *, by_row: bool = False) -> None:
    """Take one file of events. ``name``, ``rows`` and ``path`` are as for ``add_patients``.

    With ``by_row``, the events that share a ``row`` count as one, which is kept if any of them is.
    """
    _give(staged, "event", rows)
    staged.run("sql/place")
    staged.run("sql/events")
    for system in staged.column("SELECT DISTINCT system FROM event_rows WHERE is_icd(system)"):
        check_codes(staged, path, system)
    count_rows(staged, name, _EACH_ROW if by_row else "event_rows", path)
    staged.run("sql/keep_events")


def add_notes(staged: Staged, name: str, rows: str, path: Path, key: str) -> None:
    """Take one file of notes. ``name``, ``rows``, ``path`` and ``key`` are as for patients."""
    _give(staged, "note", rows)
    staged.run("sql/place")
    staged.run("sql/notes")
    check_notes(staged, path)
    refuse_conflicts(staged, "note_facts", path, key)
    count_rows(staged, name, "note_rows", path, merged_into="note_facts")
    staged.run("sql/keep_notes")


def describe_visits(staged: Staged, path: Path) -> None:
    """Make the graph from all that was added. ``path`` names the download in errors."""
    staged.run("sql/stays")
    if not staged.size("stays"):
        dropped = [f"{n:,} {why}" for count in staged.counts for why, n in count.dropped.items()]
        raise KgtoolError(
            f"No row of {path} gives a visit ({'; '.join(dropped) or 'it has none'}). "
            "Check the files."
        )
    describe_stays(staged)
    aggregate_labs(staged)
    staged.nodes["Note"] = "notes"
    staged.edges["Visit", "HAS_NOTE", "Note"] = "has_note"
    staged.edges["Visit", "MEASURED", "Code"] = "measured"
    staged.edges |= CODE_EDGES
    summarise_contents(staged)


def describe_stays(staged: Staged, contents: str = "sql/contents") -> None:
    """The graph without notes and labs, for a reader that fills ``people`` and ``stays`` itself.

    The script ``contents`` fills the visits.
    """
    staged.run("sql/visits")
    staged.run(contents)
    staged.sql.execute(f'ALTER TABLE codes RENAME title TO "{staged.source}_name"')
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
    if DATASETS[staged.kind].reasons:
        with_reasons = staged.size("(FROM prescribed WHERE reasons IS NOT NULL)")
        staged.properties["reasons"] = with_reasons > 0


def _give(staged: Staged, table: str, rows: str) -> None:
    """Make the view ``given``, which is null in the columns that ``rows`` lacks."""
    view = f"FROM {table}_columns UNION ALL BY NAME FROM ({rows})"
    staged.sql.execute(f"CREATE OR REPLACE VIEW given AS {view}")

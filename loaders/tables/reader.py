"""Plain tables of events, and optionally of visits, patients and notes."""

from pathlib import Path

from kgtool.code_systems import DRUG_NAME, KIND_OF, KINDS, system_named
from kgtool.errors import KgtoolError
from kgtool.loaders.checks import check_ndcs
from kgtool.loaders.contract import (
    NOTES,
    add_events,
    add_notes,
    add_patients,
    add_visits,
    describe_visits,
    start_tables,
)
from kgtool.loaders.files.folders import open_download
from kgtool.loaders.files.formats import Kind
from kgtool.loaders.files.tables import Table
from kgtool.loaders.staging import Staged

# The needed and the optional columns of each table.
_COLUMNS: dict[str, tuple[dict[str, Kind], dict[str, Kind]]] = {
    "events": (
        {"patient": "key", "time": "time", "system": "text", "code": "name"},
        {"visit": "key", "kind": "text", "value": "number", "name": "text"},
    ),
    "visits": (
        {"patient": "key", "visit": "key", "admitted": "time"},
        {"discharged": "time", "died": "flag", "site": "key"},
    ),
    "patients": (
        {"patient": "key"},
        {"sex": "id", "birth": "birth", "death": "time", "race": "id"},
    ),
    "notes": (
        {"patient": "key", "time": "time", "text": "verbatim"},
        {"visit": "key", "category": "text"},
    ),
}
_KINDS = {kind: kind for kind in KINDS} | {
    "diagnoses": "diagnosis", "condition": "diagnosis", "medication": "drug",
    "prescription": "drug", "measurement": "lab",
}  # fmt: skip
_GIVE = "Give a table with the columns patient, time, system and code, or its folder"


def read_tables(staged: Staged, path: Path) -> None:
    """Stage the folder or zip at ``path``. One file alone holds the events, whatever its name."""
    start_tables(staged, "tables")
    with open_download(staged, path) as download:
        if path.is_file() and path.suffix.lower() != ".zip":
            files = {"events": [path]}
            staged.files.append(path)
        else:
            files = {"events": download.needed("events", _GIVE)}
            files |= {name: download.table(name) for name in _COLUMNS if name not in files}
        tables = {name: _read(staged, name, files.get(name, [])) for name in _COLUMNS}
        _add(staged, {name: table for name, table in tables.items() if table})
    describe_visits(staged, path)


def _read(staged: Staged, name: str, paths: list[Path]) -> Table | None:
    """Make the view ``<name>_file``, which is empty if the table is absent."""
    needed, optional = _COLUMNS[name]
    if not paths:
        types = {"time": "TIMESTAMP", "birth": "TIMESTAMP", "flag": "BOOLEAN"}
        cells = (f"{column} {types.get(k, 'TEXT')}" for column, k in (needed | optional).items())
        staged.sql.execute(f"CREATE TABLE {name}_file (row BIGINT, {', '.join(cells)})")
        return None
    table = Table(staged, paths, *needed)
    table.read(f"{name}_file", needed, **optional)
    if table.unread:
        staged.notices.append(f"Columns of {name} that were not read: {', '.join(table.unread)}.")
    return table


def _add(staged: Staged, tables: dict[str, Table]) -> None:
    events = tables["events"].path
    visits = tables.get("visits")
    _name_systems(staged, events)
    has_stays = bool(visits and "discharged" in visits.header)
    staged.run("tables/rows", has_visits=bool(visits), has_stays=has_stays)
    _check_codes(staged, events)
    _mention_words(staged)

    if patients := tables.get("patients"):
        _check_patients(staged, patients.path)
    path = patients.path if patients else events
    add_patients(staged, "patients" if patients else None, "FROM plain_patients", path, "patient")
    staged.run("tables/other_patients")
    path = visits.path if visits else events
    add_visits(staged, "visits" if visits else None, "FROM plain_visits", path, "visit")
    add_events(staged, "events", "FROM plain_events", events)
    if notes := tables.get("notes"):
        add_notes(staged, "notes", "FROM plain_notes", notes.path, "note")
    staged.given[NOTES] = bool(notes)


def _name_systems(staged: Staged, path: Path) -> None:
    """Make the table ``systems``, with the meaning of each pair of a system and a kind."""
    pairs = staged.sql.execute("SELECT DISTINCT system, kind FROM events_file ORDER BY ALL")
    rows = [(system, kind, *_meaning(path, system, kind)) for system, kind in pairs.fetchall()]
    staged.lookup("systems", "written_system written_kind system kind", rows)


def _meaning(path: Path, system: str | None, kind: str | None) -> tuple[str | None, str | None]:
    choices = f"one of: {', '.join(KINDS)}"
    if kind:
        word = kind.lower()
        if not (found := _KINDS.get(word) or _KINDS.get(word.removesuffix("s"))):
            raise KgtoolError(f"{path} has the kind {kind[:40]!r}. Give {choices}.")
        unnamed = DRUG_NAME if found == "drug" else None
        return system_named(system or "", found) or unnamed, found
    if not (named := system_named(system or "")):
        return None, None
    if named not in KIND_OF:
        raise KgtoolError(
            f"{path} has the system {system and system[:40]!r}, which does not say what its codes "
            f"stand for. Give those rows a column kind, with {choices}."
        )
    return named, KIND_OF[named]


def _check_codes(staged: Staged, path: Path) -> None:
    numeric = "FROM named_events WHERE system IN ('NDC', 'RXNORM', 'SNOMEDCT') AND displayed(code)"
    for code in staged.column(f"SELECT code {numeric} LIMIT 1"):
        raise KgtoolError(
            f"{path} has the code {code!r}, which a spreadsheet has rounded or formatted. "
            "Save that column as text."
        )
    check_ndcs(staged, path, "SELECT code AS ndc FROM named_events WHERE system = 'NDC'")


def _mention_words(staged: Staged) -> None:
    query = """SELECT count(*), min(raw.value[:20])
        FROM (SELECT rowid AS row, value FROM raw_events_file
              WHERE finite(try_cast(value AS DOUBLE)) IS NULL AND as_text(value) IS NOT NULL) raw
        JOIN events_file read USING (row) WHERE read.value IS NULL"""
    ((count, example),) = staged.sql.execute(query).fetchall()
    if count:
        staged.notices.append(
            f"{count:,} values are no numbers, such as {example!r}. "
            "Their results count without a value."
        )


def _check_patients(staged: Staged, path: Path) -> None:
    for sex in staged.column("SELECT sex FROM patients_file WHERE sex ~ '[0-9]+' LIMIT 1"):
        raise KgtoolError(f"{path} has the sex {sex}, which could be either. Write F and M.")
    shared = "(FROM patients_file SEMI JOIN named_patients USING (patient))"
    if staged.size("patients_file") and not staged.size(shared):
        raise KgtoolError(f"No id in {path} matches those of the events. Write them alike.")
    unlisted = "named_patients ANTI JOIN patients_file USING (patient) WHERE patient IS NOT NULL"
    if count := staged.size(f"(FROM {unlisted})"):
        staged.notices.append(f"{count:,} patients are not in {path.name}, so have no age or sex.")

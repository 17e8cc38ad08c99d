"""Synthea's CSV export, whose treatments name the diagnosis that they are for."""

from pathlib import Path

from kgtool.errors import KgtoolError
from kgtool.loaders.folders import files_under, find_table
from kgtool.loaders.staging import Staged
from kgtool.loaders.tables import Kind, Table
from kgtool.loaders.visits import count_rows, describe_visits, refuse_conflicts

_NEEDED = ("patients", "encounters", "conditions")
_EVENT: dict[str, Kind] = {"patient": "id", "encounter": "id", "code": "code"}


def read_synthea(staged: Staged, path: Path) -> None:
    """Stage an export. Names, addresses and the like are never read."""
    staged.source = "synthea"
    files = files_under(path)
    found = {
        name: file
        for name in (*_NEEDED, "medications", "procedures")
        if (file := find_table(files, name))
    }
    if missing := [name for name in _NEEDED if name not in found]:
        raise KgtoolError(
            f"{path} has no {missing[0]} table. Give the folder of Synthea's CSV export, "
            "which it writes with --exporter.csv.export=true."
        )
    _read_visits(staged, found.pop("patients"), found.pop("encounters"))
    for name, file in found.items():
        Table(staged, file, "encounter").read(
            "event_file",
            _EVENT,
            start="time",
            system="text",
            description="text",
            reasoncode="code",
            reasondescription="text",
        )
        staged.run("synthea_events", kind=name)
        count_rows(staged, name, f"(FROM event_rows WHERE kind = '{name}')", file)
    describe_visits(staged, contents="synthea_contents")
    staged.properties["reasons"] = staged.size("(FROM prescribed WHERE reasons IS NOT NULL)") > 0


def _read_visits(staged: Staged, patients: Path, encounters: Path) -> None:
    Table(staged, patients, "id").read(
        "patient_file", {"id": "id"}, birthdate="time", deathdate="time", gender="text"
    )
    Table(staged, encounters, "patient").read(
        "encounter_file",
        {"id": "id", "patient": "id", "start": "time"},
        stop="time",
        encounterclass="text",
    )
    staged.run("synthea_visits")
    refuse_conflicts(staged, "people", patients, "id")
    refuse_conflicts(staged, "stays", encounters, "id")
    count_rows(staged, "patients", "patient_rows", patients, merged_into="people")
    count_rows(staged, "encounters", "encounter_rows", encounters, merged_into="stays")
    if not staged.size("stays"):
        raise KgtoolError(f"{encounters} has no encounter with an id and a start. Export it again.")

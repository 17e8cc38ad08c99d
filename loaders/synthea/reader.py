"""Synthea's CSV export, whose treatments name the diagnosis that they are for."""

from pathlib import Path

from kgtool.errors import KgtoolError
from kgtool.loaders.checks import count_rows, refuse_conflicts
from kgtool.loaders.contract import (
    ORDERS,
    PROCEDURES,
    describe_stays,
    start_tables,
    summarise_contents,
)
from kgtool.loaders.files.folders import open_download
from kgtool.loaders.files.formats import Kind
from kgtool.loaders.files.tables import Table
from kgtool.loaders.staging import Staged

_NEEDED = ("patients", "encounters", "conditions")
_EVENT: dict[str, Kind] = {"patient": "id", "encounter": "id", "code": "id"}


def read_synthea(staged: Staged, path: Path) -> None:
    """Stage the export at ``path``. Names, addresses and the like are never read."""
    start_tables(staged, "synthea")
    with open_download(staged, path) as download:
        found = {
            name: Table(staged, paths, "id" if name == "patients" else "patient")
            for name in (*_NEEDED, "medications", "procedures")
            if (paths := download.table(name))
        }
        if missing := [name for name in _NEEDED if name not in found]:
            raise KgtoolError(
                f"{path} has no {missing[0]} table. Give the folder of Synthea's CSV export, "
                "which it writes with --exporter.csv.export=true."
            )
        _read_tables(staged, found)
    staged.given = {PROCEDURES: "procedures" in found, ORDERS: "medications" in found}
    describe_stays(staged, contents="synthea/contents")
    summarise_contents(staged)


def _read_tables(staged: Staged, found: dict[str, Table]) -> None:
    _read_visits(staged, found.pop("patients"), found.pop("encounters"))
    for name, table in found.items():
        table.read(
            "event_file",
            _EVENT,
            start="instant",
            system="text",
            description="text",
            reasoncode="id",
            reasondescription="text",
        )
        _check_long_codes(staged, table.path)
        staged.run("synthea/events", kind=name)
        count_rows(staged, name, f"(FROM event_rows WHERE kind = '{name}')", table.path)


def _read_visits(staged: Staged, patients: Table, encounters: Table) -> None:
    patients.read("patient_file", {"id": "id"}, birthdate="time", deathdate="time", gender="text")
    encounters.read(
        "encounter_file",
        {"id": "id", "patient": "id", "start": "instant"},
        stop="instant",
        encounterclass="text",
    )
    staged.run("synthea/visits")
    if not staged.size("stays"):
        refuse_conflicts(staged, "patient_rows", patients.path, "id")
        refuse_conflicts(staged, "encounter_rows", encounters.path, "id")
    count_rows(staged, "patients", "patient_rows", patients.path, merged_into="people")
    count_rows(staged, "encounters", "encounter_rows", encounters.path, merged_into="stays")
    if not staged.size("stays"):
        raise KgtoolError(f"{encounters.path} has no encounter with an id and a start.")


def _check_long_codes(staged: Staged, path: Path) -> None:
    """Excel keeps 15 digits of every code. Synthea's own files hold a few that a float rounded."""
    query = r"""FROM (SELECT code FROM event_file UNION SELECT reasoncode FROM event_file)
        WHERE regexp_full_match(code, '\d{16,18}') ORDER BY code"""
    codes = staged.column(query)
    if any(int(code[15:]) for code in codes):
        return
    rounded = [code for code in codes if not _check_digit_fits(code)]
    if rounded:
        raise KgtoolError(
            f"{path} has the code {rounded[0]}, which was rounded when it was read as a number. "
            "Use the file as exported, or read and save its codes as text."
        )


def _check_digit_fits(code: str) -> bool:
    """Verhoeff's check, with which a SNOMED CT id ends: a product in the dihedral group D5."""
    product = 0
    for place, digit in enumerate(map(int, reversed(code))):
        for _ in range(place % 8):
            digit = (1, 5, 7, 6, 2, 8, 3, 0, 9, 4)[digit]
        turn = (product + digit if product < 5 else product - digit) % 5
        product = turn + 5 * ((product < 5) != (digit < 5))
    return product == 0

"""Synthea's CSV export, whose treatments name the diagnosis that they are for."""

from pathlib import Path

from kgtool.errors import KgtoolError
from kgtool.loaders.folders import files_under, find_table
from kgtool.loaders.formats import Kind
from kgtool.loaders.staging import Staged
from kgtool.loaders.tables import Table
from kgtool.loaders.visits import count_rows, describe_visits, refuse_conflicts

_NEEDED = ("patients", "encounters", "conditions")
_EVENT: dict[str, Kind] = {"patient": "id", "encounter": "id", "code": "id"}


def read_synthea(staged: Staged, path: Path) -> None:
    """Stage an export. Names, addresses and the like are never read."""
    staged.source = "synthea"
    files = files_under(path)
    found = {
        name: Table(staged, paths, "id" if name == "patients" else "patient")
        for name in (*_NEEDED, "medications", "procedures")
        if (paths := find_table(files, name))
    }
    if missing := [name for name in _NEEDED if name not in found]:
        raise KgtoolError(
            f"{path} has no {missing[0]} table. Give the folder of Synthea's CSV export, "
            "which it writes with --exporter.csv.export=true."
        )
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
        staged.run("synthea_events", kind=name)
        count_rows(staged, name, f"(FROM event_rows WHERE kind = '{name}')", table.path)
    describe_visits(staged, contents="synthea_contents")
    staged.properties["reasons"] = staged.size("(FROM prescribed WHERE reasons IS NOT NULL)") > 0


def _read_visits(staged: Staged, patients: Table, encounters: Table) -> None:
    patients.read("patient_file", {"id": "id"}, birthdate="time", deathdate="time", gender="text")
    encounters.read(
        "encounter_file",
        {"id": "id", "patient": "id", "start": "instant"},
        stop="instant",
        encounterclass="text",
    )
    staged.run("synthea_visits")
    refuse_conflicts(staged, "people", patients.path, "id")
    refuse_conflicts(staged, "stays", encounters.path, "id")
    count_rows(staged, "patients", "patient_rows", patients.path, merged_into="people")
    count_rows(staged, "encounters", "encounter_rows", encounters.path, merged_into="stays")
    if not staged.size("stays"):
        raise KgtoolError(f"{encounters.path} has no encounter with an id and a start.")


def _check_long_codes(staged: Staged, path: Path) -> None:
    """Excel or a float rounds a code of over 15 digits, which then still looks whole."""
    query = r"""FROM (SELECT code FROM event_file UNION SELECT reasoncode FROM event_file)
        WHERE regexp_full_match(code, '\d{16,18}') ORDER BY code"""
    for code in staged.column(query):
        if (int(code) == float(code) or not int(code[15:])) and not _check_digit_fits(code):
            raise KgtoolError(
                f"{path} has the code {code}, which was rounded when it was read as a number. "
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

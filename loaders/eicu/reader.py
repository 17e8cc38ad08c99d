"""eICU, whose visits are the stays on a unit. Each hospital stay is an episode of its own."""

from pathlib import Path

from kgtool.loaders.contract import (
    LABS,
    ORDERS,
    PROCEDURES,
    add_events,
    add_patients,
    add_visits,
    describe_visits,
    start_tables,
)
from kgtool.loaders.files.folders import open_download
from kgtool.loaders.files.formats import Kind
from kgtool.loaders.files.tables import Table
from kgtool.loaders.staging import Staged

_STAY = "patientunitstayid"
_EVENTS: dict[str, dict[str, Kind]] = {
    "diagnosis": {"diagnosisoffset": "integer", "diagnosisstring": "text", "icd9code": "icd"},
    "admissiondx": {"admitdxenteredoffset": "integer", "admitdxpath": "text"},
    "treatment": {"treatmentoffset": "integer", "treatmentstring": "text"},
    "medication": {
        "drugorderoffset": "integer",
        "drugstartoffset": "integer",
        "drugordercancelled": "text",
        "drugname": "text",
        "drughiclseqno": "id",
        "routeadmin": "text",
    },
    "lab": {
        "labresultoffset": "integer",
        "labresultrevisedoffset": "integer",
        "labname": "text",
        "labresult": "number",
    },
}
_PARTS = {"treatment": PROCEDURES, "medication": ORDERS, "lab": LABS}
# Events name only their unit stay, and are timed from its start.
_IN_STAYS = f"""CREATE OR REPLACE VIEW in_stays AS
    SELECT event_file.*, {_STAY} AS visit, coalesce(patient, {_STAY}) AS patient, admitted
    FROM event_file LEFT JOIN spans ON id = {_STAY}"""
_GIVE = "Give eICU's folder or zip, with patient and diagnosis"


def read_eicu(staged: Staged, path: Path) -> None:
    """Stage the download at ``path``. An extract of its labs may be called ``lab-anything``."""
    start_tables(staged, "eicu")
    with open_download(staged, path) as download:
        _read_stays(staged, Table(staged, download.needed("patient", _GIVE), _STAY))
        for name, columns in _EVENTS.items():
            if name == "diagnosis":
                paths = download.needed(name, _GIVE)
            else:
                paths = download.table(name, otherwise=r"lab-\w+" if name == "lab" else None)
            if name in _PARTS:
                staged.given[_PARTS[name]] = bool(paths)
            if paths:
                table = Table(staged, paths, _STAY)
                table.read("event_file", {_STAY: "digits", **columns})
                staged.sql.execute(_IN_STAYS)
                staged.run(f"eicu/{name}")
                add_events(staged, name, "FROM eicu_events", table.path, by_row=name == "diagnosis")
    describe_visits(staged, path)


def _read_stays(staged: Staged, table: Table) -> None:
    needed: dict[str, Kind] = {
        _STAY: "digits",
        "patienthealthsystemstayid": "digits",
        "uniquepid": "text",
        "hospitaladmitoffset": "integer",
        "unitdischargeoffset": "integer",
    }
    table.read(
        "patient_file",
        needed,
        hospitalid="id",
        gender="text",
        age="id",
        ethnicity="text",
        unitstaytype="text",
        unitdischargestatus="text",
        hospitaldischargestatus="text",
    )
    staged.run("eicu/stays")
    add_patients(staged, None, "FROM eicu_patients", table.path, "uniquepid")
    add_visits(staged, "patient", "FROM eicu_visits", table.path, _STAY)

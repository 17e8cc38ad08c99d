"""MIMIC-III or IV as patients, visits, codes, drugs, labs and notes."""

import logging
from pathlib import Path

from kgtool.errors import KgtoolError
from kgtool.loaders.contract import (
    LABS,
    NOTES,
    ORDERS,
    PROCEDURES,
    add_events,
    add_notes,
    add_patients,
    add_visits,
    describe_visits,
    start_tables,
)
from kgtool.loaders.files.folders import Download, open_download
from kgtool.loaders.files.formats import Kind
from kgtool.loaders.files.tables import Table
from kgtool.loaders.staging import Part, Staged

NO_LABS = Path("none")
ITEMS = "MIMICITEM"  # the system of MIMIC's own ids for lab tests and charted items
_VISIT: dict[str, Kind] = {"subject_id": "digits", "hadm_id": "digits"}
_WHOSE = "subject_id AS patient, hadm_id AS visit"
_CODED = {
    "diagnoses": ("diagnosis", ["ICD9CM", "ICD10CM"]),
    "procedures": ("procedure", ["ICD9PROC", "ICD10PCS"]),
}
_NOTES = {
    "mimic3": {"noteevents": NOTES},
    "mimic4": {
        "discharge": Part("discharge-notes", "HAS_NOTE", "Discharge summary"),
        "radiology": Part("radiology-notes", "HAS_NOTE", "Radiology"),
    },
}
_GIVE = "Give MIMIC's folder or zip, with patients, admissions and diagnoses_icd"
logger = logging.getLogger(__name__)


def read_mimic(
    staged: Staged, path: Path, *, notes: Path | None = None, labs: Path | None = None
) -> None:
    """Stage the download at ``path``, with its ``notes`` and ``labs`` if they lie elsewhere.

    The columns of its diagnoses say whether it is MIMIC-III or IV.
    """
    with open_download(staged, path) as download:
        patients, admissions, diagnoses = (
            Table(staged, download.needed(name, _GIVE), "subject_id")
            for name in ("patients", "admissions", "diagnoses_icd")
        )
        start_tables(staged, "mimic3" if "icd9_code" in diagnoses.header else "mimic4")
        _read_stays(staged, patients, admissions)
        _read_codes(download, diagnoses, "diagnoses")
        if procedures := download.table("procedures_icd"):
            _read_codes(download, Table(staged, procedures, "subject_id"), "procedures")
        if orders := download.table("prescriptions"):
            _read_orders(staged, Table(staged, orders, "subject_id"))
        staged.given |= {PROCEDURES: bool(procedures), ORDERS: bool(orders), LABS: False}
        if labs is None:
            _read_labs(staged, download)
        if notes is None:
            _read_notes(staged, download)
    if labs and labs != NO_LABS:
        with open_download(staged, labs) as download:
            if not _read_labs(staged, download):
                raise KgtoolError(f"{labs} has no labevents table. Check --labs.")
    if notes:
        with open_download(staged, notes) as download:
            if not _read_notes(staged, download):
                tables = " or ".join(_NOTES[staged.kind])
                raise KgtoolError(f"{notes} has no {tables} table. Check --notes.")
    describe_visits(staged, path)


def _read_stays(staged: Staged, patients: Table, admissions: Table) -> None:
    patients.read(
        "patient_file",
        {"subject_id": "digits"},
        gender="text",
        dob="time",
        dod="time",
        anchor_age="integer",
        anchor_year="integer",
    )
    admissions.read(
        "admission_file",
        {**_VISIT, "admittime": "time", "dischtime": "time"},
        deathtime="time",
        admission_type="text",
        diagnosis="text",
        hospital_expire_flag="flag",
    )
    staged.run("mimic/stays")
    add_patients(staged, "patients", "FROM mimic_patients", patients.path, "subject_id")
    add_visits(staged, "admissions", "FROM mimic_visits", admissions.path, "hadm_id")
    if not staged.size("listed_visits"):
        raise KgtoolError(f"{admissions.path} has no rows. Download it again.")


def _read_codes(download: Download, table: Table, name: str) -> None:
    staged = table.staged
    kind, systems = _CODED[name]
    staged.sql.execute("SET VARIABLE systems = ?", [systems])
    if dictionary := download.table(f"d_icd_{name}"):
        _read_titles(staged, Table(staged, dictionary, "long_title"))
    _read_coded(table, "code_file", _VISIT, seq_num="integer")
    rows = f"""SELECT {_WHOSE}, '{kind}' AS kind, icd_system(icd_version) AS system,
        icd_code AS code, seq_num AS rank,
        coalesce(outside(hadm_id), if(system IS NULL, 'unknown ICD version', NULL)) AS reason
        FROM code_file"""
    add_events(staged, f"{name}_icd", rows, table.path)


def _read_titles(staged: Staged, table: Table) -> None:
    _read_coded(table, "title_file", {"long_title": "text"})
    staged.run("mimic/titles")
    for system in staged.column("SELECT system FROM unused_titles WHERE NOT has_zeros"):
        logger.warning(
            "The %s codes of %s have lost their leading zeros, so their names are not used.",
            system,
            table.path.name,
        )


def _read_coded(table: Table, name: str, needed: dict[str, Kind], **optional: Kind) -> None:
    """Read a table of either version as the view ``name``, with ``icd_code`` and its version."""
    if table.staged.kind == "mimic3":
        table.read(f"{name}3", {**needed, "icd9_code": "icd"}, **optional)
        view = f"SELECT *, icd9_code AS icd_code, 9 AS icd_version FROM {name}3"
    else:
        table.read(f"{name}4", {**needed, "icd_code": "icd", "icd_version": "integer"}, **optional)
        view = f"FROM {name}4"
    table.staged.sql.execute(f"CREATE OR REPLACE VIEW {name} AS {view}")


def _read_orders(staged: Staged, table: Table) -> None:
    """A main order is any but a carrier fluid or an additive."""
    start = "startdate" if staged.kind == "mimic3" else "starttime"
    needed: dict[str, Kind] = {**_VISIT, start: "time", "drug": "text", "ndc": "ndc"}
    table.read("order_file", needed, drug_type="text", route="text")
    rows = f"""SELECT {_WHOSE}, 'drug' AS kind, {start} AS time, ndc, drug AS name,
        upper(route) AS route, upper(drug_type) NOT IN ('BASE', 'ADDITIVE') AS main,
        outside(hadm_id) AS reason FROM order_file"""
    add_events(staged, "prescriptions", rows, table.path)


def _read_labs(staged: Staged, download: Download) -> bool:
    """A sample is taken at its charttime, and its result is known from its storetime."""
    staged.given[LABS] = bool(paths := download.table("labevents"))
    if not paths:
        return False
    table = Table(staged, paths, "subject_id")
    needed: dict[str, Kind] = {**_VISIT, "itemid": "digits", "charttime": "time"}
    table.read("lab_file", needed | {"valuenum": "number"}, storetime="time")
    rows = f"""SELECT {_WHOSE}, 'lab' AS kind, '{ITEMS}' AS system, itemid AS code,
        charttime AS time, storetime AS known, valuenum AS value FROM lab_file"""
    add_events(staged, "labevents", rows, table.path)
    staged.sql.execute("DROP TABLE raw_lab_file")
    if dictionary := download.table("d_labitems"):
        Table(staged, dictionary, "itemid").read(
            "item_file", {"itemid": "digits", "label": "name"}, fluid="text", loinc_code="text"
        )
        staged.run("mimic/lab_items", items=ITEMS)
    return True


def _read_notes(staged: Staged, download: Download) -> bool:
    """Returns whether the download has any table of notes."""
    parts = _NOTES[staged.kind]
    found = {name: paths for name in parts if (paths := download.table(name))}
    staged.given |= {part: name in found for name, part in parts.items()}
    for name, paths in found.items():
        key = "row_id" if name == "noteevents" else "note_id"
        table = Table(staged, paths, "subject_id")
        table.read(
            name,
            {**_VISIT, key: "digits" if key == "row_id" else "text", "text": "verbatim"},
            chartdate="time",
            charttime="time",
            storetime="time",
            category="text",
            iserror="flag",
        )
        staged.sql.execute(f"CREATE OR REPLACE VIEW note_file AS SELECT *, {key} AS id FROM {name}")
        staged.run("mimic/notes", category=parts[name].category)
        add_notes(staged, name, "FROM mimic_notes", table.path, key)
        staged.sql.execute(f"DROP TABLE raw_{name}")
    return bool(found)

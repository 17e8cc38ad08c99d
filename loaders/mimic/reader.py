"""MIMIC-III or IV as patients, visits, codes, drugs and notes."""

import logging
from pathlib import Path

from kgtool.errors import KgtoolError
from kgtool.loaders.contract import (
    ORDERS,
    PROCEDURES,
    check_codes,
    count_rows,
    describe_visits,
    refuse_conflicts,
    start_tables,
    summarise_contents,
)
from kgtool.loaders.files.folders import Download, open_download
from kgtool.loaders.files.formats import LONGEST_ROW, Kind
from kgtool.loaders.files.tables import Table
from kgtool.loaders.staging import Part, Staged

_VISIT: dict[str, Kind] = {"subject_id": "digits", "hadm_id": "digits"}
_SYSTEMS = {"diagnoses": ["ICD9CM", "ICD10CM"], "procedures": ["ICD9PROC", "ICD10PCS"]}
_NOTES = {
    "mimic3": {"noteevents": Part("notes", "HAS_NOTE")},
    "mimic4": {
        "discharge": Part("discharge-notes", "HAS_NOTE", "Discharge summary"),
        "radiology": Part("radiology-notes", "HAS_NOTE", "Radiology"),
    },
}
# A spreadsheet's cell holds 32,767 characters, or a few less when they come from a CSV file.
_FULL_CELL = range(32_750, 32_768)
logger = logging.getLogger(__name__)


def read_mimic(staged: Staged, path: Path, *, notes: Path | None = None) -> None:
    """Stage the download at ``path``, with MIMIC-IV's ``notes`` if they lie elsewhere.

    The columns of its diagnoses say whether it is MIMIC-III or IV.
    """
    with open_download(staged, path) as download:
        patients, admissions, diagnoses = (
            Table(staged, _needed(download, name), "subject_id")
            for name in ("patients", "admissions", "diagnoses_icd")
        )
        staged.source = "mimic3" if "icd9_code" in diagnoses.header else "mimic4"
        start_tables(staged)
        _read_stays(staged, patients, admissions)
        _read_codes(download, diagnoses, "diagnoses")
        if procedures := download.table("procedures_icd"):
            _read_codes(download, Table(staged, procedures, "subject_id"), "procedures")
        if orders := download.table("prescriptions"):
            _read_orders(staged, Table(staged, orders, "subject_id"))
        staged.given |= {PROCEDURES: bool(procedures), ORDERS: bool(orders)}
        describe_visits(staged)
        if notes is None:
            _read_notes(staged, download)
            return
    with open_download(staged, notes) as download:
        if not _read_notes(staged, download):
            tables = " or ".join(_NOTES[staged.source])
            raise KgtoolError(f"{notes} has no {tables} table. Check --notes.")


def _needed(download: Download, name: str) -> list[Path]:
    if found := download.table(name):
        return found
    raise KgtoolError(
        f"{download.path} has no {name} table (.csv, .csv.gz or .parquet). Give MIMIC's folder or "
        "zip, with patients, admissions and diagnoses_icd."
    )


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
    refuse_conflicts(staged, "people", patients.path, "subject_id")
    refuse_conflicts(staged, "stays", admissions.path, "hadm_id")
    count_rows(staged, "patients", "patient_rows", patients.path, merged_into="people")
    count_rows(staged, "admissions", "admission_rows", admissions.path, merged_into="stays")
    if not staged.size("stays"):
        raise KgtoolError(f"{admissions.path} has no rows. Download it again.")


def _read_codes(download: Download, table: Table, kind: str) -> None:
    staged = table.staged
    if dictionary := download.table(f"d_icd_{kind}"):
        _read_titles(staged, Table(staged, dictionary, "long_title"), _SYSTEMS[kind])
    _read_coded(table, "code_file", _VISIT, seq_num="integer")
    staged.run("mimic/codes", systems=_SYSTEMS[kind], kind=kind)
    for system in _SYSTEMS[kind]:
        check_codes(staged, table.path, system)
    count_rows(staged, f"{kind}_icd", f"(FROM code_rows WHERE kind = '{kind}')", table.path)


def _read_titles(staged: Staged, table: Table, systems: list[str]) -> None:
    _read_coded(table, "title_file", {"long_title": "text"})
    staged.run("mimic/titles", systems=systems)
    for system in staged.column("SELECT system FROM unused_titles WHERE NOT has_zeros"):
        logger.warning(
            "The %s codes of %s have lost their leading zeros, so their names are not used.",
            system,
            table.path.name,
        )


def _read_coded(table: Table, name: str, needed: dict[str, Kind], **optional: Kind) -> None:
    """Read a table of either version as the view ``name``, with ``icd_code`` and its version."""
    if table.staged.source == "mimic3":
        table.read(f"{name}3", {**needed, "icd9_code": "icd"}, **optional)
        view = f"SELECT *, icd9_code AS icd_code, 9 AS icd_version FROM {name}3"
    else:
        table.read(f"{name}4", {**needed, "icd_code": "icd", "icd_version": "integer"}, **optional)
        view = f"FROM {name}4"
    table.staged.sql.execute(f"CREATE OR REPLACE VIEW {name} AS {view}")


def _read_orders(staged: Staged, table: Table) -> None:
    start = "startdate" if staged.source == "mimic3" else "starttime"
    needed: dict[str, Kind] = {**_VISIT, start: "time", "drug": "text", "ndc": "ndc"}
    table.read("order_file", needed, drug_type="text", route="text")
    staged.sql.execute(f"CREATE VIEW dated_orders AS SELECT *, {start} AS start FROM order_file")
    staged.run("mimic/orders")
    count_rows(staged, "prescriptions", "order_rows", table.path)


def _read_notes(staged: Staged, download: Download) -> bool:
    """Returns whether the download has any table of notes."""
    parts = _NOTES[staged.source]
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
        _check_lengths(staged, table.path)
        refuse_conflicts(staged, "note_facts", table.path, key)
        staged.run("mimic/note_texts")
        count_rows(staged, name, "note_rows", table.path, merged_into="note_facts")
        staged.sql.execute(f"DROP TABLE raw_{name}")
    staged.nodes["Note"] = "notes"
    staged.edges["Visit", "HAS_NOTE", "Note"] = "has_note"
    summarise_contents(staged)
    return bool(found)


def _check_lengths(staged: Staged, path: Path) -> None:
    if staged.size(f"(FROM note_rows WHERE bytes > {LONGEST_ROW})"):
        raise KgtoolError(f"{path} has a note past the limit of {LONGEST_ROW:,} bytes. Shorten it.")
    if (longest := staged.column("SELECT max(long_length) FROM note_rows")[0]) in _FULL_CELL:
        raise KgtoolError(
            f"The longest notes of {path} end at {longest:,} characters, where a spreadsheet cuts "
            "a cell off. Use the file as downloaded."
        )

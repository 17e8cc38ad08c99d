"""An export in the OMOP CDM 5.3 or 5.4."""

from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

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
from kgtool.loaders.omop.vocabulary import read_classes, read_concepts, read_relations
from kgtool.loaders.staging import Part, Staged


class _Events(NamedTuple):
    """A table of events: their kind, and how its columns for concepts and for times begin."""

    kind: str | None
    concept: str
    time: str
    part: Part | None = None


_EVENTS = {
    "condition_occurrence": _Events("diagnosis", "condition", "condition_start"),
    "procedure_occurrence": _Events("procedure", "procedure", "procedure", PROCEDURES),
    "drug_exposure": _Events("drug", "drug", "drug_exposure_start", ORDERS),
    "measurement": _Events("lab", "measurement", "measurement", LABS),
    "observation": _Events(None, "observation", "observation"),  # only for its ICD codes
}
_GIVE = "Give the folder or zip of the CDM's tables, with person and condition_occurrence"


def read_omop(staged: Staged, path: Path, *, vocabulary: Path | None = None) -> None:
    """Stage the export at ``path``, with Athena's ``vocabulary`` if that lies elsewhere."""
    start_tables(staged, "omop")
    with ExitStack() as opened:
        download = opened.enter_context(open_download(staged, path))
        persons = Table(staged, download.needed("person", _GIVE), "person_id")
        sources = [download]
        if vocabulary:
            sources.append(opened.enter_context(open_download(staged, vocabulary)))
        found = read_concepts(staged, sources)
        if vocabulary and not found[-1]:
            raise KgtoolError(f"{vocabulary} has no CONCEPT table. Check --vocabulary.")
        _read_patients(staged, download, persons)
        _read_visits(staged, download)
        for name in _EVENTS:
            _read_events(staged, download, name)
        _read_notes(staged, download)
        if any(found):
            read_classes(staged, sources)
            read_relations(staged, sources)
            staged.properties["vocabulary"] = True
        else:
            staged.notices.append(
                "Without Athena's files, codes other than ICD have no names and no relations. "
                "Give them with --vocabulary."
            )
    describe_visits(staged, path)


def _read_patients(staged: Staged, download: Download, persons: Table) -> None:
    persons.read(
        "person_file",
        {"person_id": "key"},
        gender_concept_id="id",
        gender_source_value="text",
        year_of_birth="integer",
        month_of_birth="integer",
        day_of_birth="integer",
        race_concept_id="id",
        race_source_value="text",
    )
    if paths := download.table("death"):
        needed: dict[str, Kind] = {"person_id": "key", "death_date": "time"}
        Table(staged, paths, "person_id").read("death_file", needed, death_datetime="time")
    else:
        columns = "person_id TEXT, death_date TIMESTAMP, death_datetime TIMESTAMP"
        staged.sql.execute(f"CREATE TABLE death_file ({columns})")
    staged.run("omop/patients")
    add_patients(staged, "person", "FROM omop_patients", persons.path, "person_id")
    if paths:
        staged.count("death", "death_rows", merged_into="deaths")


def _read_visits(staged: Staged, download: Download) -> None:
    if not (paths := download.table("visit_occurrence")):
        add_visits(staged, None, "FROM visit_columns", download.path, "visit_occurrence_id")
        return
    table = Table(staged, paths, "person_id")
    table.rename("discharge_to_concept_id", "discharged_to_concept_id")  # its name in 5.3
    table.read(
        "visit_file",
        {"person_id": "key", "visit_occurrence_id": "key", "visit_start_date": "time"},
        visit_start_datetime="time",
        visit_end_date="time",
        visit_end_datetime="time",
        visit_concept_id="id",
        care_site_id="id",
        discharged_to_concept_id="id",
    )
    staged.run("omop/visits")
    add_visits(staged, "visit_occurrence", "FROM omop_visits", table.path, "visit_occurrence_id")


def _read_events(staged: Staged, download: Download, name: str) -> None:
    kind, concept, time, part = _EVENTS[name]
    paths = download.needed(name, _GIVE) if kind == "diagnosis" else download.table(name)
    if part:
        staged.given[part] = bool(paths)
    if not paths:
        return
    table = Table(staged, paths, "person_id")
    own: dict[str, Kind] = {
        f"{time}_datetime": "time",
        f"{concept}_source_concept_id": "id",
        f"{concept}_source_value": "text",
    }
    table.read(
        "omop_file",
        {"person_id": "key", f"{concept}_concept_id": "id", f"{time}_date": "time"},
        visit_occurrence_id="key",
        value_as_number="number",
        route_concept_id="id",
        route_source_value="text",
        **own,
    )
    staged.sql.execute(f"""CREATE OR REPLACE VIEW event_file AS
        SELECT *, {concept}_concept_id AS standard_id, {concept}_source_concept_id AS source_id,
               {concept}_source_value AS source_value,
               moment({time}_date, {time}_datetime) AS time
        FROM omop_file""")
    staged.run("omop/events", kind=kind)
    add_events(staged, name, "FROM omop_events", table.path)
    staged.sql.execute("DROP TABLE coded_events")


def _read_notes(staged: Staged, download: Download) -> None:
    staged.given[NOTES] = bool(paths := download.table("note"))
    if not paths:
        return
    table = Table(staged, paths, "person_id")
    table.read(
        "note_file",
        {"note_id": "key", "person_id": "key", "note_date": "time", "note_text": "verbatim"},
        note_datetime="time",
        visit_occurrence_id="key",
        note_class_concept_id="id",
        note_title="text",
        note_source_value="text",
    )
    rows = """SELECT row, note_id AS id, person_id AS patient, note_text AS text,
        spans.id AS visit, moment(note_date, note_datetime) AS time,
        coalesce(name, note_title, note_source_value) AS category
        FROM note_file LEFT JOIN concepts ON concepts.id = note_class_concept_id
        LEFT JOIN spans ON spans.id = visit_occurrence_id"""
    add_notes(staged, "note", rows, table.path, "note_id")

"""A cohort as a user's Cypher query."""

from dataclasses import dataclass, replace
from datetime import date, datetime, time
from pathlib import Path
from typing import Any

import pyarrow as pa

from kgtool.data.manifest import CohortQuery
from kgtool.data.visits import with_column
from kgtool.database import Database
from kgtool.errors import KgtoolError
from kgtool.export.records import Records, all_patients
from kgtool.text_files import read_text


@dataclass(frozen=True)
class Members:
    """The patients of a cohort with any time of their ``entry``; and what is said ``about`` it."""

    entry: dict[str, datetime | None]
    about: CohortQuery


def read_query(path: Path) -> tuple[str, str]:
    """The name and the text of the query in the file ``path``."""
    if not path.is_file():
        raise KgtoolError(f"{path} is not a file. Give --patients a file with a Cypher query.")
    return path.name, read_text(path).strip()


def run_query(db: Database, dataset: str, name: str, text: str) -> Members:
    """Find the patients of a dataset that a query returns. It cannot write.

    Args:
        db: The graph.
        dataset: Its name, which the query may read as ``$dataset``.
        name: The query's, for messages.
        text: It returns patients or their ids, and may return the time of their ``entry``.
    """
    try:
        rows = db.read(text, dataset=dataset)
    except KgtoolError as error:
        raise KgtoolError(f"The query {name} failed. {error}") from error
    everyone = set(all_patients(db, dataset))
    entry: dict[str, datetime | None] = {}
    for row in rows:
        has_entry = "entry" in row
        moment = _entry(row.pop("entry", None), name)
        patient = _patient(row, dataset, name)
        if patient in everyone and (moment or not has_entry):
            earlier = entry.get(patient)
            entry[patient] = min(earlier, moment) if earlier and moment else moment
    if not entry:
        raise KgtoolError(
            f"The query {name} returns no patient of {dataset} who has a visit. "
            "Try it with `kgtool query`."
        )
    about = CohortQuery(name=name, text=text, patients=len(everyone), kept=len(entry))
    return Members(dict(sorted(entry.items())), about)


def with_entry(records: Records, entry: dict[str, datetime | None]) -> Records:
    """The ``records``, with each patient's ``entry`` beside their visits."""
    visits = records.visits
    column = pa.array(map(entry.get, visits["patient"].to_pylist()), pa.timestamp("s"))
    return replace(records, visits=with_column(visits, "entry", column))


def _patient(row: dict[str, Any], dataset: str, name: str) -> str | None:
    value = row.get("patient", next(iter(row.values()), []))
    if isinstance(value, dict) and "id" in value and not {"position", "text", "orders"} & {*value}:
        return str(value["id"]) if value.get("dataset") == dataset else None
    if not isinstance(value, str | int | None):
        raise KgtoolError(
            f"The query {name} must return Patient nodes or their ids, one in each row, "
            "in its first column or as patient."
        )
    return None if value is None else str(value)


def _entry(value: object, name: str) -> datetime | None:
    if isinstance(value, datetime):
        return value.replace(microsecond=0, tzinfo=None)
    if isinstance(value, date):
        return datetime.combine(value, time.min)
    if value is not None:
        raise KgtoolError(f"In the query {name}, entry must be a time, such as visit.discharged.")
    return None

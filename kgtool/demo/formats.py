"""One generated hospital, with labs, in each of the formats that kgtool reads."""

import tomllib
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np
import pandas as pd

from kgtool.ragged import offsets, owners

FORMATS = ("mimic", "tables", "omop", "meds", "eicu")
_HOUR = np.timedelta64(3600, "s")
# Of each kind of event: how many a stay has on average, and how many different codes there are.
_EVENTS = {"diagnosis": (10, 600), "procedure": (2, 100), "drug": (20, 200), "lab": (60, 30)}


class Hospital(NamedTuple):
    """``events`` have a ``kind``, the number of an ``item``, a ``time`` and maybe a ``value``."""

    patients: pd.DataFrame
    visits: pd.DataFrame
    events: pd.DataFrame


def make_hospital(patients: int, *, seed: int = 0, labs: tuple[int, int] | None = None) -> Hospital:
    """Stays of 2 to 9 days. Death in a patient's last follows from the values of lab test 0.

    Args:
        patients: How many. Each has about 2.5 stays.
        seed: The same one gives the same hospital.
        labs: The results of a stay on average, and the number of different tests.
    """
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 5, patients)
    owner = owners(counts)
    position = np.arange(len(owner)) - offsets(counts)[owner]
    hours = 24 * 40 * position + rng.integers(24 * 30, size=len(owner))
    admitted = np.datetime64("2101-01-01T00:30", "s") + hours * _HOUR
    length = rng.integers(48, 24 * 9, len(owner))
    died = (position == counts[owner] - 1) & (rng.random(len(owner)) < 0.4)
    visits = pd.DataFrame({
        "patient": owner + 1, "visit": np.arange(len(owner)) + 1, "admitted": admitted,
        "discharged": admitted + length * _HOUR, "died": died,
    })  # fmt: skip
    parts = []
    for kind, (mean, items) in (_EVENTS | ({"lab": labs} if labs else {})).items():
        stay = owners(rng.poisson(mean, len(owner)))
        item = (items * rng.random(len(stay)) ** 3).astype(np.int32)
        minutes = (60 * length[stay] * rng.random(len(stay)) ** 2).astype(int)
        value = np.round(rng.normal(10 + 3 * (died[stay] & (item == 0)), 1), 1)
        parts.append({
            "patient": owner[stay] + 1, "visit": stay + 1,
            "kind": pd.Categorical([kind], list(_EVENTS)).repeat(len(stay)), "item": item,
            "time": admitted[stay] + minutes * np.timedelta64(60, "s"),
            "value": value if kind == "lab" else np.nan,
        })  # fmt: skip
    people = {"patient": np.arange(patients) + 1, "sex": rng.choice(["F", "M"], patients)}
    people["born"] = rng.integers(2015, 2080, patients)
    events = pd.concat(map(pd.DataFrame, parts), ignore_index=True)
    return Hospital(pd.DataFrame(people), visits, events)


def write_hospital(hospital: Hospital, folder: Path, format_: str) -> Path:
    """Write the ``hospital`` into ``folder`` in a ``format_`` of ``FORMATS``, and return that."""
    queries = tomllib.loads(files(__package__).joinpath("formats.toml").read_text("utf-8"))
    with duckdb.connect() as sql:
        for name, table in hospital._asdict().items():
            sql.register(name, table)
        sql.execute(queries["views"])
        for name, query in queries[format_].items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            options = "(DELIMITER '\t', QUOTE '')" if name.startswith("athena") else ""
            sql.execute(f"COPY ({query}) TO ? {options}", [str(folder / name)])
    return folder

"""A generated MIMIC-III or MIMIC-IV download."""

import tomllib
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Final, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kgtool.demo.catalog import catalog
from kgtool.demo.course import Stays, simulate
from kgtool.demo.filler import ndc, packages, pick, rare_codes, skewed, text
from kgtool.demo.note_text import stay_notes
from kgtool.demo.table_files import TableFiles

_CHUNK = 1_000
_RARE_DIAGNOSES = 5
_DATE: Final = "date32[pyarrow]"


def write_mimic(
    folder: Path,
    *,
    patients: int,
    version: Literal[3, 4] = 3,
    notes: bool = True,
    seed: int = 0,
    concepts: int = 0,
    orders_per_drug: float = 1.3,
    more_notes: int = 0,
) -> Path:
    """Write the tables under ``folder`` and return the path to load.

    A patient has about 2.5 stays, and a stay about 5 diagnoses, 6 drugs and 3 notes. MIMIC-IV's
    notes are in ``note/``, and half of its patients are coded in ICD-10.

    For the density of the full MIMIC-III, pass the ``concepts`` of the generated UMLS, which adds
    rare codes, NDCs and note terms, with ``orders_per_drug=11`` and ``more_notes=32``.

    ``version`` chooses MIMIC-III or IV, and the same ``seed`` gives the same files.
    """
    layouts = tomllib.loads(files(__package__).joinpath("mimic_layouts.toml").read_text("utf-8"))
    output = TableFiles(folder)

    def write(table: str, rows: pd.DataFrame) -> None:
        name, *headings = layouts[str(version)][table].split()
        output.csv(name, {h.split("=")[0]: h.split("=")[-1].lower() for h in headings}, rows)

    titles = {name: _titles(name, version, concepts) for name in ("diagnoses", "procedures")}
    for name, table in titles.items():
        write(f"{name}_titles", table)
    for start in range(0, patients, _CHUNK):
        rng = np.random.default_rng([seed, start])
        stays = simulate(min(_CHUNK, patients - start), rng)
        visits = _admissions(stays, version, start, rng)
        drugs = stays.linked("drugs", rng, 0.93)
        write("patients", _patients(visits, rng))
        write("admissions", visits)
        for name, stay, row in _codes(stays, rng, concepts):
            write(name, _coded(visits, stay, row, titles[name]))
        write("prescriptions", _orders(visits, drugs, rng, orders_per_drug, concepts))
        if notes:
            written = stay_notes(stays, drugs, rng, more=more_notes, concepts=concepts)
            for name, rows in _notes(visits, written):
                write(name, rows)
    return folder


def _titles(name: str, version: int, concepts: int) -> pd.DataFrame:
    """A code dictionary. In each ICD version, the catalog's rows come before the rare codes."""
    parts = []
    for icd in (9, 10)[: version - 2]:
        table = catalog(name).rename(columns={f"icd{icd}": "code"})
        if name == "diagnoses":
            table = pd.concat([table, rare_codes(f"icd{icd}", concepts)], ignore_index=True)
        parts.append(table[["code", "name"]].assign(icd_version=icd, row=table.index))
    titles = pd.concat(parts, ignore_index=True).rename(columns={"name": "long_title"})
    return titles.assign(
        icd_code=titles["code"].str.replace(".", ""), short_title=titles["long_title"].str[:24]
    )


def _admissions(stays: Stays, version: int, start: int, rng: np.random.Generator) -> pd.DataFrame:
    table = stays.table
    first_id = 100_000 if version == 3 else 20_000_000
    return pd.DataFrame({
        "subject_id": table["patient"] + start + first_id // 2,
        "hadm_id": first_id + start * 20 + rng.choice(_CHUNK * 20, len(table), replace=False),
        "admittime": table["admitted"],
        "dischtime": table["discharged"],
        "deathtime": table["discharged"].where(table["died"]),
        "admission_type": pick(["EMERGENCY" if version == 3 else "EW EMER.", "URGENT"],
                               rng.random(len(table)) < 0.15),
        "discharge_location": pick(["HOME", "DIED"], table["died"]),
        "insurance": "Medicare",
        "race": "UNKNOWN",
        "diagnosis": pick(catalog("diagnoses")["term"].str.upper(), table["illness"]),
        "hospital_expire_flag": table["died"].astype(int),
        "icd_version": 9 + table["patient"] % (version - 2),
    })  # fmt: skip


def _patients(visits: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    people = visits.groupby("subject_id", as_index=False)[["admittime", "deathtime"]].min()
    age = rng.integers(35, 85, len(people))
    death = people["deathtime"].dt.normalize()
    return people.assign(
        gender=pick(["F", "M"], rng.integers(2, size=len(people))),
        dob=people["admittime"].dt.normalize() - (age * 366).astype("m8[D]"),
        anchor_age=age,
        anchor_year=people["admittime"].dt.year,
        anchor_year_group="2014 - 2016",
        dod=death,
        day_of_death=death.astype(_DATE),
        expire_flag=death.notna().astype(int),
    )


def _codes(
    stays: Stays, rng: np.random.Generator, concepts: int
) -> Iterator[tuple[str, NDArray[np.int64], NDArray[np.int64]]]:
    """For diagnoses and procedures: the stay and the dictionary row of every code."""
    count, core = stays.diagnoses.shape
    stay, row = stays.diagnoses.nonzero()
    others = np.repeat(np.arange(count), _RARE_DIAGNOSES if concepts >= 10 else 0)
    rare = core + skewed(rng, min(concepts // 10, 5_000), len(others))
    principal = np.arange(count), stays.table["illness"].to_numpy()
    yield "diagnoses", np.r_[principal[0], stay, others], np.r_[principal[1], row, rare]
    stay, row = stays.linked("procedure", rng, 0.85).nonzero()
    yield "procedures", stay, row


def _coded(
    visits: pd.DataFrame, stay: NDArray[np.int64], row: NDArray[np.int64], titles: pd.DataFrame
) -> pd.DataFrame:
    rows = visits[["subject_id", "hadm_id", "admittime", "icd_version"]].iloc[stay].assign(row=row)
    rows = rows.drop_duplicates().sort_index(kind="stable").merge(titles, on=["icd_version", "row"])
    return rows.assign(
        seq_num=rows.groupby("hadm_id").cumcount() + 1, chartdate=rows["admittime"].astype(_DATE)
    )


def _orders(
    visits: pd.DataFrame,
    drugs: NDArray[np.bool_],
    rng: np.random.Generator,
    per_drug: float,
    concepts: int,
) -> pd.DataFrame:
    stay, drug = drugs.nonzero()
    package = skewed(rng, packages(concepts), len(drug))
    order = np.repeat(np.arange(len(drug)), rng.geometric(1 / per_drug, len(drug)))
    package = package[order]
    if concepts:  # as in MIMIC, a stay has about half as many distinct products as orders
        other = skewed(rng, packages(concepts), len(order))
        package = np.where(rng.random(len(order)) < 0.5, other, package)
    rows = visits[["subject_id", "hadm_id", "admittime", "dischtime"]].iloc[stay[order]]
    rows = rows.reset_index(drop=True)
    # A drug's first order comes early in the stay, and its renewals at any time.
    share = rng.random(len(rows)) * np.where(np.diff(order, prepend=-1) > 0, 0.04, 0.9)
    start = (rows["admittime"] + (rows["dischtime"] - rows["admittime"]) * share).dt.ceil("min")
    table = catalog("drugs")
    drug = drug[order]
    return rows.assign(
        starttime=start.astype("M8[s]"),
        stoptime=rows["dischtime"],
        startdate=start.dt.normalize().astype("M8[s]"),
        enddate=rows["dischtime"].dt.normalize(),
        drug_type="MAIN",
        drug=pick(table["term"].str.title(), drug),
        ndc=ndc(drug, package).where(rng.random(len(rows)) > 0.03, "0"),
        dose_val_rx=pick(table["dose"], drug),
        dose_unit_rx="mg",
        route=pick(table["route"], drug),
    )


def _notes(visits: pd.DataFrame, notes: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    notes = notes.join(visits[["subject_id", "hadm_id"]], on="stay")
    summary = notes["category"] == "Discharge summary"
    kind = pick(["RR", "DS"], summary)
    number = notes.groupby("subject_id").cumcount() + 1
    notes = notes.assign(
        note_id=text(notes["subject_id"]) + "-" + kind + "-" + text(number),
        note_type=kind,
        note_seq=number,
        chartdate=notes["time"].astype(_DATE),
        charttime=notes["time"],
        storetime=notes["time"] + np.timedelta64(20, "m"),
        description="Report",
    )
    yield "discharge", notes[summary]
    yield "other_notes", notes[~summary]

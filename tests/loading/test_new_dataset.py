"""The recipe for a dataset, followed: one reader and one row of facts."""

import pytest

import kgtool
from kgtool.datasets import DATASETS, Dataset
from kgtool.loaders.contract import (
    add_events,
    add_patients,
    add_visits,
    describe_visits,
    start_tables,
)
from kgtool.loaders.files.tables import Table

ROWS = [
    f"p{n},p{n}-{year},{year}-01-0{1 + n % 5},{code},Name of {code}"
    for n in range(20)
    for year, code in ((2020, "I10"), (2021, "I509" if n % 2 else "E119"))
]


def read_clinic(staged, path):
    """One table, with a row per diagnosis."""
    start_tables(staged, "clinic")
    columns = {"patient": "key", "visit": "key", "day": "time", "code": "icd"}
    Table(staged, path, "patient").read("file", columns, title="text")
    add_patients(staged, None, "SELECT patient FROM file", path, "patient")
    visits = "SELECT patient, visit, day AS admitted, day AS discharged FROM file"
    add_visits(staged, None, visits, path, "visit")
    events = """SELECT patient, visit, 'diagnosis' AS kind, 'ICD10CM' AS system, code, title AS name
        FROM file"""
    add_events(staged, "diagnoses", events, path)
    describe_visits(staged, path)


@pytest.fixture(autouse=True)
def clinic(monkeypatch):
    reader = f"{__name__}:read_clinic"
    facts = Dataset(name="clinic", command="clinic", reader=reader, files="a table", where="")
    monkeypatch.setitem(DATASETS, "clinic", facts)


def test_it_loads_in_parts_with_its_names_and_can_be_trained_on(home, tmp_path):
    for number, rows in enumerate((ROWS[:15], ROWS[15:])):
        (file := tmp_path / f"{number}.csv").write_text(
            "\n".join(["patient,visit,day,code,title", *rows])
        )
        kgtool.load_dataset("clinic", file, add=True, home=home)
    found = """MATCH (p:Patient {id: 'p7'})-[:HAD_VISIT]->({position: 1})-[:DIAGNOSED]->(code)
        RETURN code.code AS code, code.name AS name"""
    assert kgtool.query(found, home=home) == [{"code": "I50.9", "name": "Name of I509"}]
    assert kgtool.export_graph("icd-atc", home=home).manifest["facts"]["dated"]
    assert "heart-failure" in kgtool.train(model="last-visit", home=home).manifest["tasks"]

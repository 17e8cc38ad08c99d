"""The recipe for a dataset, followed: one reader and one row of facts."""

import pytest

import kgtool
from kgtool.datasets import DATASETS, Dataset
from kgtool.loaders.contract import count_rows, describe_visits, start_tables
from kgtool.loaders.files.tables import Table
from tests.graphs import snapshot, wipe

ROWS = [
    f"p{n},p{n}-{year},{year}-01-0{1 + n % 5},{code},Name of {code},{70.5 + n}"
    for n in range(20)
    for year, code in ((2020, "I10"), (2021, "I509" if n % 2 else "E119"))
]


def read_clinic(staged, path):
    """One table, with a row per diagnosis."""
    staged.source = "clinic"
    start_tables(staged)
    columns = {"patient": "id", "visit": "id", "day": "time", "code": "icd"}
    Table(staged, path, "patient").read("file", columns, title="text", weight="text")
    staged.sql.execute("""
        CREATE TABLE people AS
        SELECT patient AS id, max(weight::DOUBLE) AS weight FROM file GROUP BY patient;

        CREATE TABLE stays AS
        SELECT DISTINCT patient, visit AS id, 0 AS place, day AS admitted, day AS discharged,
               false AS died, NULL::INTEGER AS age, NULL::TEXT AS type, []::TEXT[] AS flags
        FROM file;

        INSERT INTO code_rows
        SELECT 'diagnoses', visit, 'ICD10CM', code, printed('ICD10CM', code), NULL,
               CASE WHEN code IS NULL THEN 'no code' END
        FROM file;

        INSERT INTO titles SELECT 'ICD10CM', printed('ICD10CM', code), title FROM file""")
    count_rows(staged, "diagnoses", "code_rows", path)
    describe_visits(staged)


@pytest.fixture(autouse=True)
def clinic(monkeypatch):
    reader = f"{__name__}:read_clinic"
    facts = Dataset(name="clinic", command="clinic", reader=reader, files="a table", where="")
    monkeypatch.setitem(DATASETS, "clinic", facts)


def write(path, rows):
    path.write_text("\n".join(["patient,visit,day,code,title,weight", *rows]))
    return path


def test_it_loads_with_names_and_floats_and_can_be_added_to_and_trained_on(home, tmp_path):
    kgtool.load_dataset("clinic", write(tmp_path / "all.csv", ROWS), home=home)
    found = """MATCH (p:Patient {id: 'p1'})-[:HAD_VISIT]->({position: 1})-[:DIAGNOSED]->(code)
        RETURN p.weight AS weight, code.code AS code, code.name AS name"""
    assert kgtool.query(found, home=home) == [
        {"weight": 71.5, "code": "I50.9", "name": "Name of I509"}
    ]
    whole = [line for line in snapshot(home) if '["Load"]' not in line]
    wipe(home)
    for number, rows in enumerate((ROWS[:15], ROWS[15:])):
        kgtool.load_dataset("clinic", write(tmp_path / f"{number}.csv", rows), add=True, home=home)
    assert [line for line in snapshot(home) if '["Load"]' not in line] == whole
    assert kgtool.export_graph("icd-atc", home=home).manifest["facts"]["dated"]
    assert "heart-failure" in kgtool.train(model="last-visit", home=home).manifest["tasks"]

import pandas as pd
import pytest

from kgtool.demo.generate import write_synthea
from kgtool.errors import KgtoolError
from kgtool.loaders.synthea.reader import read_synthea
from tests.files import write_table

EVENT = "START PATIENT ENCOUNTER CODE DESCRIPTION"
HEADERS = {
    "patients": "Id BIRTHDATE DEATHDATE GENDER LAST ADDRESS",
    "encounters": "Id START STOP PATIENT ENCOUNTERCLASS",
    "conditions": f"{EVENT} SYSTEM",
    "medications": f"{EVENT} REASONCODE REASONDESCRIPTION",
    "procedures": f"{EVENT} REASONCODE REASONDESCRIPTION",
}
ROWS = {
    "patients": [("p", "1950-06-01", "2021-03-01", "F", "SURNAME", "STREET")],
    "encounters": [
        ("a", "2021-03-01T09:00:00Z", "2021-03-01T10:00:00Z", "p", "emergency"),
        ("b", "2020-01-01T09:00:00Z", "2020-01-01T10:00:00Z", "p", "wellness"),
    ],
    "conditions": [("2020-01-01", "p", "b", 111, "Old")],
}


def export(folder, **tables):
    for name, rows in (ROWS | tables).items():
        write_table(folder / f"{name}.csv", HEADERS[name], rows)
    return folder


def test_a_treatments_reason_joins_the_diagnoses_of_its_visit(stage, tmp_path):
    orders = [(7, "Drug", 222, "Other"), (7, "Drug", 111, "Old"), (7, "Drug"), (8, "Idle")]
    folder = export(
        tmp_path,
        medications=[("2021-03-01T09:00:00Z", "p", "a", *order) for order in orders],
        procedures=[("", "p", "b", 10939881000119105, "Scan", 111, "Old")],
    )
    staged = stage(read_synthea, folder)
    assert staged.rows("SELECT id, position, age, died, type FROM visits") == [
        ("a", 1, 70, True, "EMERGENCY"),
        ("b", 0, 69, False, "WELLNESS"),
    ]
    assert staged.rows("FROM diagnosed") == [
        ("a", "SNOMEDCT:111", 0),
        ("a", "SNOMEDCT:222", 0),
        ("b", "SNOMEDCT:111", 1),
    ]
    assert staged.rows("SELECT head, orders, reasons FROM prescribed") == [
        ("7", 3, ["111", "222"]),
        ("8", 1, None),
    ]
    assert staged.rows("FROM underwent") == [("b", "SNOMEDCT:10939881000119105", 1, ["111"])]
    assert dict(staged.rows("SELECT key, synthea_name FROM codes"))["SNOMEDCT:222"] == "Other"
    stored = str([staged.rows(f"FROM {table}") for table in staged.tables()])
    assert not any(secret in stored for secret in ("SURNAME", "STREET", "1950"))


def test_conditions_never_reach_a_visit_before_they_begin(stage, tmp_path):
    conditions = [
        ("2020-01-02", "p", "b", 1, "", "http://snomed.info/sct"),
        ("2020-08-01", "p", "b", 2),
        ("2022-01-01", "p", "b", 3),
        ("2020-01-01", "p", "b", "K02.9", "", "ICD10"),
        ("2020-01-01", "p", "c", 4),
        ("2020-01-01", "q", "b", 5),
    ]
    staged = stage(read_synthea, export(tmp_path, conditions=conditions))
    assert staged.rows("FROM diagnosed") == [("a", "SNOMEDCT:2", 1), ("b", "SNOMEDCT:1", 1)]
    assert staged.dropped["conditions"] == {
        "begins after the last visit": 1,
        "another code system": 1,
        "unknown visit": 1,
        "visit of another patient": 1,
    }
    assert staged.properties == {"reasons": False}


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"conditions": [("", "p", "b", "1.09399E+16")]}, "a spreadsheet has rounded"),
        ({"conditions": [("", "p", "b", "10939881000119100")]}, "rounded when it was read"),
        ({"conditions": [("", "p", "z", 1)]}, "come from one download"),
        ({"encounters": [("a", "2020-01-01", "", "p"), ("a", "2020-01-02", "", "p")]}, "the id a"),
    ],
)
def test_files_that_would_be_misread_are_refused(stage, tmp_path, tables, message):
    with pytest.raises(KgtoolError, match=message):
        stage(read_synthea, export(tmp_path, **tables))


@pytest.mark.parametrize(
    "codes",
    [
        ["10000051000119100"],  # its check digit fits
        ["10939881000119104"],  # Synthea itself writes it so
        ["900000000000207008", "10939881000119100"],  # a spreadsheet would have rounded both
    ],
)
def test_long_codes_as_synthea_writes_them_are_kept(stage, tmp_path, codes):
    staged = stage(read_synthea, export(tmp_path, conditions=[("", "p", "b", c) for c in codes]))
    assert staged.column("SELECT code FROM codes ORDER BY code") == sorted(codes)


def test_repeated_encounter_ids_are_kept_apart_or_counted(stage, tmp_path):
    times = {"p": "2015-01-01", "q": "2016-01-01"}
    staged = stage(
        read_synthea,
        export(
            tmp_path,
            patients=[("p",), ("q",)],
            encounters=[("e", time, "", who) for who, time in times.items()]
            + [("twice", time, "", "p") for time in times.values()],
            conditions=[("", "p", "e", 1), ("", "q", "e", 2), ("", "p", "twice", 3)],
        ),
    )
    assert staged.rows("FROM had_visit") == [("p", "e~p"), ("q", "e~q")]
    assert staged.rows("FROM diagnosed") == [("e~p", "SNOMEDCT:1", 1), ("e~q", "SNOMEDCT:2", 1)]
    assert staged.dropped["encounters"] == {"id of several of the patient's encounters": 2}
    assert staged.dropped["conditions"] == {"unknown visit": 1}


def test_visits_outside_a_life_are_flagged_and_a_patient_dies_once(stage, tmp_path):
    starts = ["1940-01-01", "2021-03-01T09:00Z", "2021-03-02T02:00Z", "2021-03-09", "2022-01-01"]
    encounters = [
        (id_, start.replace("Z", ":00Z"), "", "p")
        for id_, start in zip("abcde", starts, strict=True)
    ]
    staged = stage(read_synthea, export(tmp_path, encounters=encounters))
    assert staged.rows("SELECT id, age, died, flags FROM visits") == [
        ("a", None, False, ["before-birth"]),
        ("b", 70, False, []),
        ("c", 70, True, []),  # the evening of that day, in America
        ("d", 70, False, ["after-death"]),
        ("e", 71, False, ["after-death"]),
    ]


def test_times_in_another_zone_give_the_same_graph(stage, tmp_path):
    clean = stage(read_synthea, export(tmp_path)).fingerprint()
    encounters = [
        ("a", "2021-03-01 04:00:00-05", "2021-03-01 05:00:00-05", "p", "emergency"),
        ("b", "2020-01-01 09:00:00 UTC", "2020-01-01 15:30:00+05:30", "p", "wellness"),
    ]
    assert stage(read_synthea, export(tmp_path, encounters=encounters)).fingerprint() == clean


def test_a_folder_without_the_tables_says_what_to_give(stage, tmp_path):
    with pytest.raises(KgtoolError, match="no patients table"):
        stage(read_synthea, tmp_path)


def test_the_real_sample_keeps_every_link(stage, shared_data):
    staged = stage(read_synthea, shared_data / "synthea")
    orders = pd.read_csv(shared_data / "synthea/medications.csv.gz", dtype=str)
    links = orders[["ENCOUNTER", "CODE", "REASONCODE"]].dropna().to_numpy()
    assert (staged.size("patients"), staged.size("visits")) == (111, 7584)
    found = staged.rows("SELECT tail, head, unnest(reasons) FROM prescribed")
    assert set(found) == set(map(tuple, links))


def test_only_the_pairing_tells_who_gets_heart_failure(tmp_path):
    folder = write_synthea(tmp_path, patients=1500)
    visits, conditions, orders = (
        pd.read_csv(folder / f"{name}.csv", dtype=str)
        for name in ("encounters", "conditions", "medications")
    )
    start = pd.to_datetime(visits["START"])
    first = start.groupby(visits["PATIENT"]).transform("min")
    early = start < first + pd.DateOffset(months=18)
    assert (start < first + pd.DateOffset(months=30)).all()
    assert early.groupby(visits["PATIENT"]).sum().between(2, 40).all()
    assert (~early).groupby(visits["PATIENT"]).any().all()

    onsets = conditions[conditions["CODE"] == "88805009"]
    assert not onsets["ENCOUNTER"].isin(visits["Id"][early]).any()
    assert len(onsets) / 1500 == pytest.approx(0.15, abs=0.025)

    orders = orders[orders["ENCOUNTER"].isin(visits["Id"][early])]

    def strongest_correlation(feature):
        counts = pd.crosstab(orders["PATIENT"], feature)
        case = pd.Series(counts.index.isin(onsets["PATIENT"]), counts.index)
        return pd.concat([counts, counts > 0], axis=1, ignore_index=True).corrwith(case).abs().max()

    assert strongest_correlation(orders["CODE"]) < 0.08
    assert strongest_correlation(orders["REASONCODE"]) < 0.08
    assert strongest_correlation(orders["CODE"] + orders["REASONCODE"]) > 0.5

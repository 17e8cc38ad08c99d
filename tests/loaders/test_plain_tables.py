from datetime import datetime

import pandas as pd
import pytest

from kgtool.errors import KgtoolError
from kgtool.loaders.tables.reader import read_tables
from tests.files import write_files

at = datetime.fromisoformat
EVENTS = "patient,time,system,code"
STAY = "patient,visit,admitted,discharged\na,v,2020-01-10 08:00,2020-01-14 11:00"


@pytest.fixture
def read(stage, tmp_path):
    return lambda **tables: stage(read_tables, write_files(tmp_path, **tables))


def test_one_file_of_events_gives_a_visit_a_day(stage, tmp_path):
    text = f"""{EVENTS}
        12e34,2020-01-01 09:00,ICD-10,i509
        12e34,2020-01-01 07:00,icd9,035.-
        12e34,2020-02-01,ICD10CM,I50.9
        Zoë 1,2020-01-01,CPT,99213"""
    staged = stage(read_tables, write_files(tmp_path, mine=text) / "mine.csv")
    assert staged.rows("SELECT id, admitted, discharged, flags FROM visits") == [
        ("12e34@2020-01-01", at("2020-01-01 07:00"), at("2020-01-01 23:59:59"), ["outpatient"]),
        ("12e34@2020-02-01", at("2020-02-01 23:59:59"), at("2020-02-01 23:59:59"), ["outpatient"]),
        ("Zoë 1@2020-01-01", at("2020-01-01 23:59:59"), at("2020-01-01 23:59:59"), ["outpatient"]),
    ]
    assert staged.rows("SELECT DISTINCT head FROM diagnosed") == [
        ("ICD10CM:I50.9",),
        ("ICD9CM:035",),
    ]
    assert staged.rows("SELECT head FROM underwent") == [("CPT4:99213",)]


def test_events_join_the_stay_of_their_id_or_of_their_time(read):
    staged = read(
        visits=STAY,
        events=f"""{EVENTS},visit
            a,2020-01-10 07:59,ICD9,401.1,
            a,2020-01-10,ICD9,401.2,
            a,2020-01-14,ICD9,401.3,
            a,2020-01-14,ICD9,401.4,v
            a,2020-01-14 11:01,ICD9,401.5,
            a,2020-03-01,ICD9,401.6,v
            a,2020-01-11,ICD9,401.7,w
            b,2020-01-11,ICD9,401.8,v
            a,,ICD9,401.9,
            ,2020-01-11,ICD9,401.9,
            a,2020-01-11,,401.9,
            a,2020-01-11,ICD9,x,""",
    )
    assert staged.rows("SELECT right(head, 1), tail, time FROM diagnosed") == [
        ("1", "a@2020-01-10", at("2020-01-10 07:59")),
        ("2", "v", at("2020-01-10 23:59:59")),
        ("3", "v", at("2020-01-14 23:59:59")),
        ("4", "v", at("2020-01-14 11:00")),
        ("5", "a@2020-01-14", at("2020-01-14 11:01")),
        ("6", "v", at("2020-03-01 23:59:59")),
    ]
    assert staged.rows("SELECT flags FROM visits WHERE id = 'v'") == [([],)]  # and so no overlap
    reasons = (
        "unknown visit, visit of another patient, no time, no id, no code system, malformed code"
    )
    assert staged.dropped["events"] == dict.fromkeys(reasons.split(", "), 1)


def test_visits_may_be_numbered_for_each_patient_and_need_no_table(read):
    rows = "a,2020-01-03,ICD9,4011,1\na,2020-01-01,ICD9,4280,1\nb,2020-01-01,ICD9,4011,1"
    staged = read(events=f"{EVENTS},visit\n{rows}\nb,2020-02-01,ICD9,4011,2")
    assert staged.rows("SELECT id, admitted::DATE::TEXT FROM visits") == [
        ("1~a", "2020-01-01"), ("1~b", "2020-01-01"), ("2", "2020-02-01"),
    ]  # fmt: skip


def test_patients_give_ages_and_deaths_and_may_be_incomplete(read):
    staged = read(
        patients="patient,sex,birth,death,race,height\na,female,1950,2020-01-14,White,160",
        visits="""patient,visit,admitted,discharged,died,site
            a,v,2020-01-10,2020-01-14 11:00,,North
            b,w,2020-01-10,2020-01-10 15:00,yes,""",
        events=f"{EVENTS}\na,2020-01-11,ICD9,4011",
    )
    assert staged.rows("SELECT id, sex, death, race FROM patients") == [
        ("a", "F", at("2020-01-14 23:59:59"), "White"), ("b", None, at("2020-01-10 15:00"), None),
    ]  # fmt: skip
    assert staged.rows("SELECT age, died, site, flags FROM visits") == [
        (70, True, "North", []), (None, True, None, []),
    ]  # fmt: skip
    assert staged.notices == [
        "Columns of patients that were not read: height.",
        "1 patients are not in patients.csv, so have no age or sex.",
    ]


def test_drugs_are_given_by_any_code_or_by_name(read):
    staged = read(
        events=f"""{EVENTS},kind,name
            a,2020-01-01,NDC,0378-0032-01,,
            a,2020-01-01,RxNorm,6918.0,,metoprolol
            a,2020-01-01,atc,c07ab02,,
            a,2020-01-01,name,Senna,,
            a,2020-01-01,,Heparin,Medication,
            a,2020-01-01,Our formulary,F-7,drug,Insulin"""
    )
    assert set(staged.rows("SELECT ndc, rxcui, atc, name, code FROM drugs")) == {
        ("00378003201", None, None, None, None),
        (None, "6918", None, "metoprolol", "RXNORM:6918"),
        (None, None, "C07AB", None, "ATC:C07AB02"),
        (None, None, None, "Senna", None),
        (None, None, None, "Heparin", None),
        (None, None, None, "Insulin", "OUR_FORMULARY:F-7"),
    }


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.5", "<0.01", "1,234.5", "positive"], [0.01, 1.5, 1234.5]),
        (["1,5", "1.234,5", "> ７"], [1.5, 7, 1234.5]),
        (["0,125", "inf", "NA"], [0.125]),
    ],
)
def test_values_are_read_with_either_decimal_mark(read, cells, values):
    rows = [f"a;2020-01-01;LOINC;{number}-0;{cell}" for number, cell in enumerate(cells)]
    staged = read(events="\n".join(["patient;time;system;code;value", *rows]))
    assert sorted(staged.column('SELECT unnest("values") FROM measured')) == values
    assert staged.size("measured") == len(cells)
    assert any("1 values are no numbers" in text for text in staged.notices) == (
        len(values) < len(cells)
    )


def test_a_discharge_summary_is_not_read_before_the_discharge(read):
    notes = """patient,time,text,category
        a,2020-01-10 09:00,One,Nursing
        a,2020-01-10 09:00,One,Nursing
        a,2020-01-10 09:00,Two,Discharge note
        a,2021-01-01,Three,"""
    staged = read(visits=STAY, events=f"{EVENTS}\na,2020-01-11,ICD9,4011", notes=notes)
    assert staged.rows("SELECT text, tail, time FROM notes JOIN has_note ON head = key") == [
        ("One", "v", at("2020-01-10 09:00")),
        ("Three", "a@2021-01-01", at("2021-01-01 23:59:59")),
        ("Two", "v", at("2020-01-14 11:00")),
    ]


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"events": "patient,date,system,code"}, "lacks the column time"),
        ({"events": EVENTS}, "No row of .* gives a visit"),
        ({"events": f"{EVENTS}\na,2020-01-01,SNOMED,22298006"}, "'SNOMED'.* a column kind"),
        ({"events": f"{EVENTS},kind\na,2020-01-01,X,1,vital"}, "the kind 'vital'"),
        ({"events": f"{EVENTS}\na,2020-01-01,ICD9,4280\na,2020-01-01,ICD9,389"}, "leading zeros"),
        ({"events": f"{EVENTS}\na,2020-01-01,NDC,6.33E+10"}, "spreadsheet has rounded"),
        ({"events": f"{EVENTS}\na,2020-01-01,NDC,0378003201"}, "may have had ten digits"),
        ({"events": f"{EVENTS}\n7.0008E+18,2020-01-01,ICD9,4280"}, "spreadsheet has rounded"),
        ({"events": f'{EVENTS},value\na,2020-01-01,LOINC,1-1,"1,234"'}, "decimals or thousands"),
        ({"notes": "patient,time,text\na,secret words,b"}, r"notes\.csv has words in place"),
        ({"patients": "patient,sex\na,1"}, "Write F and M"),
        ({"patients": "patient,sex\nA,F"}, "No id in .*patients.csv matches"),
        ({"patients": "patient,sex\na,F\na,M"}, "different rows for the patient a"),
        ({"visits": f"{STAY}\na,v,2020-02-01,"}, "different rows for the visit v"),
    ],
)
def test_what_is_unclear_is_refused(read, tables, message):
    with pytest.raises(KgtoolError, match=message):
        read(**{"events": f"{EVENTS}\na,2020-01-01,ICD9,4280"} | tables)


def test_categories_and_parquet_give_what_text_does(stage, tmp_path):
    rows = {"patient": [7, 8], "time": ["2020-01-01"] * 2, "system": [9, 9], "code": ["414", "428"]}
    frame = pd.DataFrame(rows)
    frame.to_csv(tmp_path / "a.csv")
    frame.assign(time=pd.to_datetime(frame["time"])).astype({"patient": float}).to_parquet(
        tmp_path / "b.parquet"
    )
    first, second = (stage(read_tables, tmp_path / name) for name in ("a.csv", "b.parquet"))
    assert first.size("diagnosed") == 2 and first.fingerprint() == second.fingerprint()

import gzip
from datetime import datetime

import pytest

from kgtool.errors import KgtoolError
from kgtool.loaders.mimic.reader import read_mimic
from tests.files import ROWS, write_mimic3, write_mimic4, write_table


def codes(*cells):
    return [(1, 900, cell) for cell in cells]


def test_the_dot_depends_on_the_kind_of_code(stage, tmp_path):
    diagnoses = codes("042", "0042", "4011", "V4582", "E8798", "428.0", "v08    ")
    write_mimic3(tmp_path, diagnoses_icd=diagnoses, procedures_icd=codes("0117", "117", "4011"))
    staged = stage(read_mimic, tmp_path)
    found = staged.column(
        "SELECT list(code ORDER BY code) FROM codes GROUP BY system ORDER BY system"
    )
    assert found == [
        ["004.2", "042", "401.1", "428.0", "E879.8", "V08", "V45.82"],
        ["01.17", "11.7", "40.11"],
    ]


def test_only_the_version_tells_icd9_from_icd10(stage, tmp_path):
    staged = stage(read_mimic, write_mimic4(tmp_path, [(1, 900, "E8498", v) for v in (9, 10, 11)]))
    assert staged.source == "mimic4"
    assert staged.rows("SELECT head FROM diagnosed") == [("ICD10CM:E84.98",), ("ICD9CM:E849.8",)]
    assert staged.dropped["diagnoses_icd"] == {"unknown ICD version": 1}


@pytest.mark.parametrize(
    "tables",
    [
        {"diagnoses_icd": codes("4280", "42")},
        {"diagnoses_icd": codes("4280", "389")},
        {"diagnoses_icd": codes("4280.0")},
        {"procedures_icd": codes("3605", "66")},
        {"diagnoses_icd": codes("401.9", "428")},
        {"diagnoses_icd": codes("486.0", "4280.0")},
        {"diagnoses_icd": codes("7999", "1716"), "d_icd_diagnoses": [("01716", "Tuberculosis")]},
    ],
)
def test_codes_that_were_saved_as_numbers_are_refused(stage, tmp_path, tables):
    with pytest.raises(KgtoolError, match=r"_icd.csv .* lost their leading zeros"):
        stage(read_mimic, write_mimic3(tmp_path, **tables))


@pytest.mark.parametrize("cell", ["16070", "2.70E+09", "3e+305", "2.703e9", "0", "inf"])
def test_icd10_procedures_that_were_read_as_numbers_are_refused(stage, tmp_path, cell):
    rows = [(1, 900, "02HV33Z", 10), (1, 900, cell, 10)]
    header = "subject_id hadm_id icd_code icd_version"
    write_table(write_mimic4(tmp_path) / "procedures_icd.csv", header, rows)
    with pytest.raises(KgtoolError, match="saved as numbers"):
        stage(read_mimic, tmp_path)


def test_a_dictionary_without_its_zeros_names_nothing(stage, tmp_path, caplog):
    titles = [("42", "HIV"), ("4280", "Heart failure"), ("4111", "Staphylococcus")]
    write_mimic3(tmp_path, diagnoses_icd=codes("4111", "0389"), d_icd_diagnoses=titles)
    assert stage(read_mimic, tmp_path).rows("SELECT mimic3_name FROM codes") == [
        ("038.9",),
        ("411.1",),
    ]
    assert "d_icd_diagnoses.csv have lost their leading zeros" in caplog.text


def test_visits_are_in_time_order_whatever_their_ids(stage, tmp_path):
    staged = stage(read_mimic, write_mimic3(tmp_path))
    assert staged.rows("SELECT position, id, age FROM visits") == [(0, "900", 60), (1, "100", 63)]
    assert staged.rows("FROM next_visit") == [("900", "100")]


def test_odd_stays_are_kept_and_flagged(stage, tmp_path):
    admissions = [
        (1, 900, "2101-01-01 14:00", "2101-01-01 03:00", "2101-01-01 03:00", "", "ORGAN DONOR"),
        (2, 2, "2150-01-01", "2150-01-09"),
        (2, 3, "2150-01-05", "2150-01-06"),
        (2, 4, "2150-01-09", "2150-01-10"),
        (3, 5, "2120-05-05 10:00", "2120-05-07", "", "NEWBORN"),
    ]
    patients = [*ROWS["patients"], (2, "M", "1850-01-01"), (3, "F", "2120-05-05")]
    staged = stage(read_mimic, write_mimic3(tmp_path, patients=patients, admissions=admissions))
    assert staged.rows("SELECT id, age, died, flags FROM visits") == [
        ("2", 90, False, ["overlap"]),
        ("3", 90, False, ["overlap"]),
        ("4", 90, False, []),
        ("5", 0, False, ["newborn"]),
        ("900", 60, True, ["negative-stay", "organ-donor"]),
    ]


def test_mimic4_ages_count_from_the_anchor(stage, tmp_path):
    assert stage(read_mimic, write_mimic4(tmp_path)).rows("SELECT age FROM visits") == [
        (89,),
        (90,),
    ]


def test_every_dropped_row_has_a_reason(stage, tmp_path):
    admissions = [*ROWS["admissions"] * 2, (7, 700, "2101-01-01"), (1, 701), ()]
    diagnoses = [(1, 900, "4280"), (1, 900, ""), (1, 5, "4280"), (2, 900, "4280"), (1, 900, "??")]
    staged = stage(
        read_mimic, write_mimic3(tmp_path, admissions=admissions, diagnoses_icd=diagnoses)
    )
    assert staged.dropped["admissions"] == {
        "unknown patient": 1, "no admission time": 1, "no id": 1, "repeats another row": 2
    }  # fmt: skip
    assert staged.dropped["diagnoses_icd"] == {
        "no code": 1, "unknown visit": 1, "visit of another patient": 1, "malformed code": 1
    }  # fmt: skip


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"admissions": [*ROWS["admissions"], (1, 900, "2102-01-01")]}, "rows for the hadm_id 900"),
        ({"admissions": []}, "admissions.csv has no rows"),
        ({"diagnoses_icd": [(5, 5, "4280")]}, "No id in .*diagnoses_icd.csv matches"),
        ({"prescriptions": [(1, 900, "Heparin", "6.33E+10")]}, "spreadsheet has rounded"),
        ({"prescriptions": [(1, 900, "Heparin", "6E+10")]}, "spreadsheet has rounded"),
        ({"prescriptions": [(1, 900, "Heparin", "6.33233e+10")]}, "spreadsheet has rounded"),
        ({"prescriptions": [(1, 900, "Heparin", "63,323,026,201")]}, "rounded or formatted"),
        ({"diagnoses_icd": codes('="0389"')}, "Most codes in .* are malformed"),
        ({"noteevents": [(1, 900, 1, "é" * 32_767), (1, 900, 2, "x")]}, "end at 32,767 characters"),
        ({"noteevents": [(1, 900, 1, "one"), (1, 900, 1, "two")]}, "rows for the row_id 1"),
    ],
)
def test_contradictions_are_refused(stage, tmp_path, tables, message):
    with pytest.raises(KgtoolError, match=message):
        stage(read_mimic, write_mimic3(tmp_path, **tables))


def test_orders_merge_by_drug_and_a_blank_ndc_stays_blank(stage, tmp_path):
    orders = [
        (1, 900, "Heparin", "00641040025", "IV", "2101-01-22", "MAIN"),
        (1, 900, "Heparin", "641040025", "iv", "2101-01-21", "BASE"),
        (1, 900, "Senna", "", "PO", "", "MAIN"),
        (1, 900, "Senna", "0", "PO", "", "MAIN"),
    ]
    staged = stage(read_mimic, write_mimic3(tmp_path, prescriptions=orders))
    columns = "name, ndc, start, p.orders, coded, p.main"
    assert staged.rows(f"SELECT {columns} FROM prescribed p JOIN drugs ON head = key") == [
        ("Heparin", "00641040025", datetime(2101, 1, 21), 2, 2, 1),
        ("Senna", None, None, 2, 0, 2),
    ]


@pytest.mark.parametrize(
    ("category", "date", "charted", "stored", "readable"),
    [
        ("Physician ", "2101-01-21", "2101-01-21 09:00", "2101-01-21 11:00", "2101-01-21 11:00"),
        ("ECG", "2101-01-21", "", "", "2101-01-21 23:59:59"),
        ("ECG", "", "", "", None),
        ("Discharge summary", "2101-01-20", "", "", "2101-01-25 15:00"),
        ("Discharge summary", "2101-01-25", "", "", "2101-01-25 15:00"),
        ("Discharge summary", "2101-01-27", "", "", "2101-01-27 23:59:59"),
        ("Discharge summary", "", "2101-01-24 10:00", "", "2101-01-25 15:00"),
    ],
)
def test_a_note_is_timed_when_it_could_first_be_read(
    stage, tmp_path, category, date, charted, stored, readable
):
    write_mimic3(tmp_path, noteevents=[(1, 900, 1, "Text", category, date, charted, stored)])
    expected = (category.strip(), readable and datetime.fromisoformat(readable))
    assert stage(read_mimic, tmp_path).rows("SELECT category, time FROM notes") == [expected]


def test_a_long_note_is_unchanged_and_unusable_ones_are_counted(stage, tmp_path):
    text = ' Said "no",\r\n2,3,"x"\nnext\\ ' * 8000
    notes = [(1, 900, 1, text), (1, "", 2, "x"), (1, 900, 3, " \n"), (1, 900, 4, "x", *[""] * 4, 1)]
    staged = stage(read_mimic, write_mimic3(tmp_path, noteevents=notes))
    assert staged.rows("SELECT text FROM notes") == [(text,)]
    assert set(staged.dropped["noteevents"]) == {
        "not part of a visit",
        "no text",
        "marked as an error",
    }


def test_notes_that_look_like_rows_stay_whole_across_the_readers_blocks(stage, tmp_path):
    text = "1,900,7,inner,,,,,\n" * 50_000
    write_mimic3(tmp_path, noteevents=[(1, 900, number, text) for number in range(45)])
    assert stage(read_mimic, tmp_path).rows("SELECT length(text) FROM notes") == [(len(text),)] * 45


@pytest.mark.parametrize("ending", [".csv", ".csv.gz"])
def test_a_cut_file_is_named_without_quoting_a_note(stage, tmp_path, ending):
    notes = [(1, 900, number, "secret,\n" * 99) for number in range(3)]
    whole = write_mimic3(tmp_path, noteevents=notes) / "noteevents.csv"
    data = gzip.compress(whole.read_bytes()) if ending.endswith("gz") else whole.read_bytes()
    whole.unlink()
    (tmp_path / f"NOTEEVENTS{ending}").write_bytes(data[:-20])
    with pytest.raises(KgtoolError, match=rf"NOTEEVENTS{ending}: .*cut off") as caught:
        stage(read_mimic, tmp_path)
    assert "secret" not in str(caught.value)


def test_a_note_that_spilled_into_the_next_row_is_not_quoted(stage, tmp_path):
    write_mimic3(tmp_path, noteevents=[(1, 900, 1, "start"), ("secret",)])
    with pytest.raises(KgtoolError, match="spills a long note") as caught:
        stage(read_mimic, tmp_path)
    assert "secret" not in str(caught.value)


def test_mimic4_notes_come_from_their_own_download(stage, tmp_path):
    hospital, notes = write_mimic4(tmp_path / "hosp"), tmp_path / "note"
    notes.mkdir()
    with pytest.raises(KgtoolError, match="no discharge or radiology table"):
        stage(read_mimic, hospital, notes=notes)
    header = "note_id subject_id hadm_id text charttime storetime"
    write_table(notes / "discharge.csv", header, [("1-DS-1", 1, 900, "a", "2101-01-25 00:00:00")])
    write_table(notes / "radiology.csv", header, [("1-RR-1", 1, 900, "b", "2101-01-21 10:00:00")])
    assert stage(read_mimic, hospital, notes=notes).rows(
        "SELECT id, category, time FROM notes"
    ) == [
        ("1-DS-1", "Discharge summary", datetime(2101, 1, 25, 15)),
        ("1-RR-1", "Radiology", datetime(2101, 1, 21, 10)),
    ]


def test_a_folder_with_two_downloads_or_none_is_refused(stage, tmp_path):
    with pytest.raises(KgtoolError, match="has no patients table"):
        stage(read_mimic, tmp_path)
    write_mimic3(tmp_path / "a"), write_mimic3(tmp_path / "b")
    with pytest.raises(KgtoolError, match="Give the folder of one"):
        stage(read_mimic, tmp_path)


@pytest.mark.parametrize(
    ("folder", "counts"),
    [("mimic3-demo", [100, 129, 1761, 506, 10398]), ("mimic4-demo", [100, 275, 4506, 722, 18087])],
)
def test_the_demos_keep_every_row(stage, shared_data, caplog, folder, counts):
    assert [count.kept for count in stage(read_mimic, shared_data / folder).counts[:5]] == counts
    assert not caplog.text


def test_procedures_are_named_although_the_dictionary_has_headings(stage, tmp_path):
    write_mimic4(tmp_path)
    columns = "icd_code icd_version"
    write_table(
        tmp_path / "procedures_icd.csv",
        f"subject_id hadm_id {columns}",
        [(1, 900, "0550", 9), (1, 900, "02HV33Z", 10)],
    )
    titles = [("055", 10, "Upper veins, destruction"), ("02HV33Z", 10, "Central line")]
    write_table(tmp_path / "d_icd_procedures.csv", f"{columns} long_title", titles)
    names = stage(read_mimic, tmp_path).rows(
        "SELECT mimic4_name FROM codes WHERE system = 'ICD10PCS'"
    )
    assert names == [("Central line",)]

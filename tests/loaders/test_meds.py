from datetime import datetime

import pandas as pd
import pytest

from kgtool.errors import KgtoolError
from kgtool.loaders.meds.reader import read_meds
from tests.files import write_files

ROWS = [
    (None, "GENDER//F"),
    ("1950-01-01", "MEDS_BIRTH"),
    ("2020-01-10 08:00", "HOSPITAL_ADMISSION//URGENT//HOME"),
    ("2020-01-11 09:00", "MEDICATION//START//Furosemide"),
    ("2020-01-11 10:00", "MEDICATION//Senna//Not Given"),
    ("2020-01-11 11:00", "LAB//50912//mg/dL", 1.1),
    ("2020-01-14 11:00", "HOSPITAL_DISCHARGE//REHAB"),
    ("2020-01-14 11:00", "DIAGNOSIS//ICD//9//4280"),
    ("2020-01-14 11:00", "HOSPITAL_ADMISSION//ELECTIVE//UNK"),
    ("2020-01-20 10:00", "HOSPITAL_DISCHARGE//DIED"),
    ("2020-01-20 10:00", "own code"),
    ("2020-01-20 10:00", "MEDS_DEATH"),
    ("2019-05-05 10:00", "Weight", 80),
    ("2019-05-05 10:00", "DX:I10"),
]


def write(folder, rows=ROWS, **columns):
    frame = pd.DataFrame(
        [(*row, None)[:3] for row in rows], columns=["time", "code", "numeric_value"]
    )
    frame = frame.astype({"numeric_value": "float32"}).assign(subject_id=1, **columns)
    frame["time"] = pd.to_datetime(frame["time"], format="ISO8601")
    for name in ("data/train", "data/held_out", "metadata"):
        (folder / name).mkdir(parents=True)
    frame[:5].to_parquet(folder / "data/train/0.parquet")
    frame[5:].to_parquet(folder / "data/held_out/0.parquet")
    codes = {
        "code": ["own code"],
        "description": ["Sepsis"],
        "parent_codes": [["X/1", "ICD9CM/038.9"]],
    }
    pd.DataFrame(codes).to_parquet(folder / "metadata/codes.parquet")
    splits = {"subject_id": [1], "split": ["tuning"]}
    pd.DataFrame(splits).to_parquet(folder / "metadata/subject_splits.parquet")
    return folder


def test_stays_are_paired_and_a_discharges_codes_stay_with_it(stage, tmp_path):
    staged = stage(read_meds, write(tmp_path))
    assert staged.rows("SELECT sex, split, death FROM patients") == [
        ("F", "validation", datetime(2020, 1, 20, 10))
    ]
    assert staged.rows("SELECT position, id, age, type, died, flags FROM visits") == [
        (0, "1@2019-05-05", 69, None, False, ["outpatient"]),
        (1, "1@2020-01-10T08:00:00", 70, "URGENT", False, []),
        (2, "1@2020-01-14T11:00:00", 70, "ELECTIVE", True, []),
    ]
    named = "SELECT tail[11:12], code, meds_name FROM diagnosed JOIN codes ON head = key"
    assert staged.rows(named) == [("10", "428.0", "428.0"), ("14", "038.9", "Sepsis")]
    assert staged.rows("SELECT name FROM drugs") == [("Furosemide",)]
    assert staged.rows('SELECT head, "values" FROM measured') == [
        ("MEDS:Weight", [80]), ("MIMICITEM:50912", [1.1]),
    ]  # fmt: skip
    assert sum(count.read for count in staged.counts) == len(ROWS)
    assert staged.dropped["other events"] == {
        "ignored by its pattern": 1,
        "no pattern for its code": 1,
    }
    assert "DX:I10 1" in staged.notices[0]


def test_a_users_patterns_go_first_and_ids_pair_stays_that_overlap(stage, tmp_path):
    rows = [
        ("2020-01-01 08:00", "IN"), ("2020-01-02 08:00", "IN"), ("2020-01-03 08:00", "OUT"),
        ("2020-01-04 08:00", "OUT"), ("2020-01-02 09:00", "DX:I10"),
        ("2020-01-02 09:00", "LAB//50912"),
    ]  # fmt: skip
    text = """pattern,kind,system
        IN,admission,
        OUT,discharge,
        DX:(.+),diagnosis,ICD-10
        LAB.*,ignore,"""
    patterns = write_files(tmp_path, patterns=text) / "patterns.csv"
    files = write(tmp_path / "meds", rows, hadm_id=[7, 8, 8, 7, 7, None])
    staged = stage(read_meds, files, patterns=patterns)
    assert staged.rows("SELECT id, day(discharged) FROM visits") == [("7", 4), ("8", 3)]
    assert staged.rows("SELECT tail, head FROM diagnosed") == [("7", "ICD10CM:I10")]
    assert not staged.size("measured")


@pytest.mark.parametrize(
    ("pattern", "message"), [("(,lab", "has the pattern"), ("A,vital", "has the kind vital")]
)
def test_a_bad_pattern_is_named(stage, tmp_path, pattern, message):
    patterns = write_files(tmp_path, patterns=f"pattern,kind\n{pattern}") / "patterns.csv"
    with pytest.raises(KgtoolError, match=message):
        stage(read_meds, tmp_path, patterns=patterns)


def test_a_folder_without_data_is_refused(stage, tmp_path):
    with pytest.raises(KgtoolError, match="no Parquet file under data/"):
        stage(read_meds, tmp_path)

"""One small MIMIC download, as each program that users have would save it again."""

import csv
import os
import subprocess
import sys

import pandas as pd
import pytest

from kgtool.errors import KgtoolError
from kgtool.loaders.mimic.reader import read_mimic
from kgtool.loaders.staging import staging
from tests.files import write_mimic3

NOTE = 'Said "no";\tthen, C:\\new\\N\n1,900,7,é\n\nend'
TABLES = {
    "patients": [(1, "F", "2040-03-01", "2103-06-14"), (100000, "M", "1850-01-21")],
    "admissions": [
        (1, 900, "2101-01-20 08:00:00", "2101-01-25 15:00:00", "", "URGENT", "PAIN; CHEST, ARM"),
        (1, 100, "2103-06-01 09:30:00", "2103-06-14 12:00:00", "2103-06-14 12:00:00"),
        (100000, 12000000, "2150-02-03 23:59:00", "2150-02-04 00:00:00"),
    ],
    "diagnoses_icd": [(1, 900, "4280"), (1, 100, "0389"), (100000, 12000000, "V4582"), (1, 100)],
    "procedures_icd": [(1, 900, "0331"), (1, 100, "3605")],
    "prescriptions": [
        (1, 900, "Heparin", "00641040025", "IV", "2101-01-22 00:00:00", "MAIN"),
        (1, 900, "Senna, 8.6", "51079000000", "PO", "", "MAIN"),
        (1, 100, "D5W", "0", "IV", "2103-06-02 00:00:00", "BASE"),
        (1, 100, "Bag"),
    ],
    "noteevents": [
        (1, 900, 1, NOTE, "Nursing", "2101-01-21", "2101-01-21 21:05:00"),
        (1, "", 2, "Outpatient", "ECG", "2101-01-21"),
        (1, 100, 3, "Wrong", "Nursing", "2103-06-02", "", "", 1),
        (1, 100, 4, "Right", "Nursing", "2103-06-02", "", "", 0),
    ],
}
TIMES = ["dob", "dod", "admittime", "dischtime", "deathtime", "startdate"]
TIMES += ["chartdate", "charttime", "storetime"]
NUMBERS = ["subject_id", "hadm_id", "row_id", "ndc", "iserror"]


def each(frame, columns, change):
    return frame.assign(**{c: change(frame[c]) for c in columns if c in frame})


def spelt(frame, spelling):
    return each(frame, TIMES, lambda times: times.dt.strftime(spelling))


def excel(frame, path, dates="%m/%d/%Y %I:%M %p", sep=","):
    text = spelt(frame, dates).rename(columns=str.upper).to_csv(index=False, sep=sep)
    padded = f"{path.name}{sep * 2}\r\n{text}{sep * (frame.shape[1] - 1)}\r\n"
    path.with_suffix(".CSV").write_bytes(padded.encode("utf-8-sig"))


def german_excel(frame, path):
    excel(frame, path, "%d.%m.%Y %H:%M", ";")


def r(frame, path, sep=",", point="."):
    short = {100000: "1e+05", 12000000: "1.2e+07", 51079000000: "5.1079e+10"}

    def number(value):
        return "NA" if pd.isna(value) else short.get(value, str(value)).replace(".", point)

    frame = each(frame, NUMBERS, lambda numbers: [number(value) for value in numbers])
    frame.to_csv(path.with_suffix(".csv"), sep=sep, na_rep="NA", quoting=csv.QUOTE_ALL)


def r_csv2(frame, path):
    r(frame, path, ";", ",")


def readr(frame, path):
    frame = each(frame, ["iserror"], lambda flags: flags.map({1: "TRUE", 0: "FALSE"}))
    spelt(frame, "%Y-%m-%dT%H:%M:%SZ").to_csv(f"{path}.csv.gz", index=False, na_rep="NA")


def postgres_cells(frame):
    frame = each(frame, ["iserror"], lambda flags: flags.map({1: "t", 0: "f"}))
    frame = each(frame, ["icd9_code"], lambda codes: codes.str.ljust(7))
    return spelt(frame, "%Y-%m-%d %H:%M:%S-05")


def postgres_csv(frame, path):
    postgres_cells(frame).to_csv(path.with_suffix(".csv"), index=False)


def postgres_text(frame, path):
    escapes = str.maketrans({"\\": "\\\\", "\n": "\\n", "\t": "\\t"})
    rows = [frame.columns, *postgres_cells(frame).itertuples(index=False)]
    cells = [["\\N" if pd.isna(c) else str(c).translate(escapes) for c in row] for row in rows]
    path.with_suffix(".txt").write_bytes("".join("\t".join(row) + "\n" for row in cells).encode())


def bigquery_csv(frame, path):
    frame = spelt(frame, "%Y-%m-%d %H:%M:%S UTC")
    for number, shard in enumerate([frame[:1], frame[:0], frame[1:]]):
        shard.to_csv(f"{path}-{number:012}.csv.gz", index=False)


def bigquery_parquet(frame, path):
    path.mkdir()
    frame = each(frame, TIMES, lambda times: times.dt.tz_localize("UTC"))
    for number, shard in enumerate([frame[:1], frame[1:]]):
        shard.to_parquet(path / f"{number:012}.parquet")


def pandas_csv(frame, path):
    floats = each(frame, NUMBERS, lambda numbers: numbers.astype(float))
    floats[frame.columns[::-1]].assign(extra="x").to_csv(path.with_suffix(".csv"))


def pandas_parquet(frame, path):
    frame = each(frame, TIMES, lambda times: times.dt.tz_localize("America/New_York"))
    each(frame, NUMBERS, lambda numbers: numbers.astype(float)).to_parquet(f"{path}.parquet")


def spark(frame, path):
    path.mkdir()
    (path / "_SUCCESS").touch()
    for number, shard in enumerate([frame[:1], frame[1:]]):
        shard.to_parquet(path / f"part-{number:05}-c000.snappy.parquet")


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    """The clean download's tables as typed frames, and its fingerprint."""
    folder = write_mimic3(tmp_path_factory.mktemp("clean"), **TABLES)
    frames = {}
    for name in TABLES:
        frame = pd.read_csv(folder / f"{name}.csv", dtype=str)
        frame = each(frame, NUMBERS, lambda cells: pd.to_numeric(cells).astype("Int64"))
        frames[name] = each(frame, TIMES, pd.to_datetime)
    with staging(tmp_path_factory.mktemp("staging")) as staged:
        read_mimic(staged, folder)
        assert staged.column("SELECT text FROM notes ORDER BY id") == [NOTE, "Right"]
        return frames, staged.fingerprint()


def saved(clean, folder, program):
    for name, frame in clean[0].items():
        program(frame, folder / name)
    return folder


def test_the_fingerprint_that_stored_graphs_hold_does_not_change(clean):
    assert clean[1] == "f16007b1a6fd0c8dde02d9d8b8366165ea7af4cf6e86e11ca05e3a73a6427392"


@pytest.mark.parametrize(
    "program",
    [
        *(excel, german_excel, r, r_csv2, readr, postgres_csv, postgres_text),
        *(bigquery_csv, bigquery_parquet, pandas_csv, pandas_parquet, spark),
    ],
)
def test_each_program_gives_the_same_graph(stage, clean, tmp_path, program):
    assert stage(read_mimic, saved(clean, tmp_path, program)).fingerprint() == clean[1]


def test_the_machines_time_zone_moves_no_time(clean, tmp_path):
    script = """if True:
        from pathlib import Path
        from kgtool.loaders.mimic.reader import read_mimic
        from kgtool.loaders.staging import staging
        with staging(Path(sys.argv[1])) as staged:
            read_mimic(staged, Path(sys.argv[1]))
            print(staged.fingerprint())"""
    command = [
        sys.executable,
        "-c",
        f"import sys\n{script}",
        saved(clean, tmp_path, bigquery_parquet),
    ]
    output = subprocess.check_output(command, env=os.environ | {"TZ": "Asia/Tokyo"}, text=True)
    assert output.strip() == clean[1]


@pytest.mark.parametrize(
    ("table", "change", "message"),
    [
        ("procedures_icd", {"icd9_code": [3605, 117]}, "icd9_code as numbers"),
        ("prescriptions", {"ndc": pd.Series([0] * 4, dtype="float32")}, "ndc as 32-bit floats"),
        ("noteevents", {"text": ["x" * 8_000_001, "", "", ""]}, "limit of 8,000,000 bytes"),
    ],
)
def test_parquet_that_has_lost_digits_or_is_past_a_limit_is_refused(
    stage, clean, tmp_path, table, change, message
):
    saved(clean, tmp_path, pandas_parquet)
    clean[0][table].assign(**change).to_parquet(tmp_path / f"{table}.parquet")
    with pytest.raises(KgtoolError, match=message):
        stage(read_mimic, tmp_path)


def test_shards_must_all_be_there_and_alike(stage, clean, tmp_path):
    middle = saved(clean, tmp_path, bigquery_csv) / "admissions-000000000001.csv.gz"
    pd.DataFrame(columns=["subject_id"]).to_csv(middle)
    with pytest.raises(KgtoolError, match="differ in columns"):
        stage(read_mimic, tmp_path)
    middle.unlink()
    with pytest.raises(KgtoolError, match="Shard 1 is missing"):
        stage(read_mimic, tmp_path)


@pytest.mark.parametrize("name", ["PRESCRIPTIONS.xlsx", "prescriptions.csv.zip"])
def test_an_optional_table_in_another_format_is_not_passed_over(stage, tmp_path, name):
    (write_mimic3(tmp_path) / name).touch()
    with pytest.raises(KgtoolError, match=f"the format of .*{name}"):
        stage(read_mimic, tmp_path)

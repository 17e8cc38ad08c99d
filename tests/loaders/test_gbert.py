import pickle

import pytest

from kgtool.errors import KgtoolError
from kgtool.loaders.gbert.reader import read_gbert
from tests.files import write_gbert, write_table

FIRST_PATIENT = "SELECT position, id FROM visits WHERE id IN ('10', '20')"


def test_split_labels_and_file_order_come_from_the_repository(stage, tmp_path):
    write_gbert(tmp_path / "data")
    staged = stage(read_gbert, tmp_path)
    assert staged.rows("FROM people") == [("1", "train"), ("2", "validation"), ("3", "test")]
    assert staged.rows(FIRST_PATIENT) == [(0, "20"), (1, "10")]
    assert staged.properties == {"labels": ["A01A", "C07A", "N02B"], "order": "file"}


def test_single_visits_train_at_level_3_and_never_hold_a_scored_patient(stage, tmp_path):
    single = [(4, 50, ["4280"], ["C07AB", "C07AA"]), (3, 60, ["4280"], ["C07AB"])]
    staged = stage(read_gbert, write_gbert(tmp_path, single))
    assert staged.rows("SELECT split FROM people WHERE id = '4'") == [("train",)]
    assert staged.rows("SELECT visit, atc FROM orders WHERE visit >= '50'") == [("50", "C07A")]


def test_admissions_put_visits_in_time_order(stage, tmp_path):
    rows = [(visit, f"21{visit}-01-01", f"21{visit}-01-02") for visit in (10, 20, 30, 40)]
    header = "HADM_ID ADMITTIME DISCHTIME"
    admissions = write_table(write_gbert(tmp_path) / "ADMISSIONS.csv", header, rows)
    staged = stage(read_gbert, tmp_path, admissions=admissions)
    assert (staged.rows(FIRST_PATIENT), staged.properties["order"]) == (
        [(0, "10"), (1, "20")],
        "time",
    )
    with pytest.raises(KgtoolError, match="lacks the times of 1 "):
        stage(read_gbert, tmp_path, admissions=write_table(admissions, header, rows[1:]))


def test_a_pickle_that_names_anything_else_is_not_run(stage, tmp_path):
    class Opens:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (write_gbert(tmp_path) / "data-multi-visit.pkl").write_bytes(pickle.dumps(Opens()))
    with pytest.raises(KgtoolError, match=r"it names _?io.open"):
        stage(read_gbert, tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("data-multi-visit.pkl", b"\x80\x04\x95", "cut off"),
        ("test-id.txt", b"3\n1\n", "1 patients in two id files"),
        ("test-id.txt", b"9\n", "1 patients in none"),
    ],
)
def test_a_damaged_copy_is_refused(stage, tmp_path, name, content, message):
    (write_gbert(tmp_path) / name).write_bytes(content)
    with pytest.raises(KgtoolError, match=message):
        stage(read_gbert, tmp_path)

import pytest

from kgtool.errors import KgtoolError
from kgtool.export.split import read_split


@pytest.mark.parametrize(
    "text",
    [
        '"";"subject_id";"split"\n"1";1,2e+07;"training"\n"2";7;"testing"\n',
        ",patient,split\r\n0,12000000.0,train\n  \n1,7.0,test\r\n",
        "\ufeffPatient ID\tSplit\t\n12000000\ttrain\t\n7\ttest\t\n\\N\t\\N\t\n",
    ],
)
def test_a_split_file_from_another_program_reads_the_same(tmp_path, text):
    (tmp_path / "split.csv").write_bytes(text.encode())
    assert read_split(tmp_path / "split.csv") == {"12000000": "train", "7": "test"}


@pytest.mark.parametrize("cell", ["1.00E+07", "10,006", "10\xa0006", "####"])
def test_an_id_as_a_spreadsheet_shows_it_does_not_drop_its_patient(tmp_path, cell):
    (tmp_path / "split.csv").write_bytes(f"patient;split\n1;train\n{cell};test\n".encode())
    with pytest.raises(KgtoolError, match="rounded or formatted"):
        read_split(tmp_path / "split.csv")


def test_a_missing_split_file_is_named(tmp_path):
    with pytest.raises(KgtoolError, match=r"split\.csv is not a file"):
        read_split(tmp_path / "split.csv")

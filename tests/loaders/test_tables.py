import random
from datetime import datetime, timedelta

import pandas as pd
import pytest

from kgtool.errors import KgtoolError
from kgtool.loaders.tables import Table

CLEAN = "id,seen,drug\n100000,2101-01-25 15:04:00,Senna\n7,2101-02-03 00:00:00,\n"
EXPECTED = [("100000", datetime(2101, 1, 25, 15, 4), "Senna"), ("7", datetime(2101, 2, 3), None)]


@pytest.fixture
def read(stage, tmp_path):
    def reader(staged, path):
        Table(staged, path, "id").read("t", {"id": "digits", "seen": "time"}, drug="text")

    def run(content, name="table[1].csv"):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return stage(reader, path).rows("SELECT id, seen, drug FROM t WHERE id IS NOT NULL")

    return run


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n"),
        CLEAN.replace(",", ", "),
        "\ufeff" + CLEAN.replace("id,seen,drug", '"ID","Seen","DRUG"'),
        "Export of Monday\n\n" + CLEAN + "\n,,\n",
        CLEAN.replace("100000", "1e+05").replace("7,", "7.0,").replace(",\n", ",NA\n"),
        CLEAN.replace(" 15:04:00", "T15:04:00Z").replace("00:00:00", "00:00:00 UTC"),
        "drug,extra,seen,id\nSenna,x,1/25/2101 3:04 PM,100000\n,y,2/3/2101,7\n",
        "id,seen,drug\n100000,25/01/2101 15:04,Senna\n7,03/02/2101,\n",
        "id,seen,drug\n100000,25.01.2101 15:04,Senna\n7,3-Feb-2101,\n",
    ],
)
def test_a_table_as_other_programs_save_it_reads_the_same(read, text):
    assert read(text) == EXPECTED


def test_parquet_reads_the_same(read, tmp_path):
    frame = pd.DataFrame(EXPECTED, columns=["ID", "SEEN", "DRUG"]).astype({"ID": float})
    frame.to_parquet(tmp_path / "table.parquet")
    assert read(None, "table.parquet") == EXPECTED


@pytest.mark.parametrize("spelling", ["%m/%d/%Y %H:%M", "%d/%m/%Y %H:%M:%S", "%Y/%m/%d %H:%M"])
def test_random_times_survive_any_spelling(read, spelling):
    draw = random.Random(spelling)
    times = [
        datetime(1800, 1, 1) + timedelta(minutes=draw.randrange(2 * 10**8)) for _ in range(200)
    ]
    rows = read("id,seen\n" + "".join(f"{i},{t:{spelling}}\n" for i, t in enumerate(times)))
    assert {int(i): seen for i, seen, _ in rows} == dict(enumerate(times))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,seen\n1,01/02/2101\n", "the day or the month could come first"),
        ("id,seen\n1,13/02/2101\n2,02/13/2101\n", "both day-first and month-first"),
        ("id,seen\n1,1/25/01 15:04\n", "the time '1/25/01 15:04'"),
        ('id,seen\n"1,234",\n', "not plain digits"),
        ("id,drug\n1,x\n", "lacks the column seen"),
        ("id,seen,seen\n1,,\n", "two columns named seen"),
        ("", "no header line"),
        (CLEAN + "8\n", r"too few or too many cells.*row 4"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("title\n\nid,seen\r\n1,\r\n", "line endings"),
    ],
)
def test_what_cannot_be_read_for_certain_is_refused(read, content, message):
    with pytest.raises(KgtoolError, match=message):
        read(content)

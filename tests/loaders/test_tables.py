import gzip
import random
from datetime import datetime, timedelta

import pandas as pd
import pytest

from kgtool.errors import KgtoolError
from kgtool.loaders.files.tables import Table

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
        CLEAN.replace("\n", "\r\n", 1),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("Senna\n", "Senna\r\n  \n,\n") + "\t \n",
        CLEAN.replace("\n", "\n   \n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", ",\n").replace("drug,", "drug") + " \n",
        CLEAN.replace("drug", "drug,") + " \n",
        "Title\n\n" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("Senna\n", "Senna\nid,seen,drug\n"),
        "Title\n" * 49 + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("100000", "1e5").replace("7,", "7.000000E+00,"),
        CLEAN.replace("15:04:00", "03:04:00 PM").replace("00:00:00", "12:00:00 am"),
        CLEAN.replace(":00,", ":00-05,"),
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
        ("id,seen\n1,1/25/01 15:04\n", "the time '1/25/01 15:04', whose year lacks its century"),
        ("id,seen\n1,73440.625\n", "'73440.625', a serial number"),
        ("id,seen\n1.00E+07,\n", "not plain digits"),
        ("id,seen\n10.000,\n", "not plain digits"),
        ('"id","seen"\n"1",7,NA\n', r"more cells than the header.*row name.*row 2"),
        (CLEAN.replace("\n", "\r\n", 1) + "8,,x,y\n", "more cells than the header"),
        (CLEAN.replace("\n", "\r\n", 1) + '8,,"Sen', "a quote is not closed"),
        (CLEAN + ' \n8,,"a \\"b\\" c"\n', "not doubled"),
        (CLEAN.partition("\n")[2], "Save it with its column names"),
        ('id,seen\n"1,234",\n', "not plain digits"),
        ("id,drug\n1,x\n", "lacks the column seen"),
        ("id,seen,seen\n1,,\n", "two columns named seen"),
        (CLEAN.replace("\n", "\r\r\n"), "CR CR LF"),
        ("Title\n" * 50 + CLEAN, "no header line"),
        ("id,seen\n1,3000-01-01\n", "the time '3000-01-01'"),
        ("", "no header line"),
        (CLEAN + "8\n", r"too few cells.*row 4"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_what_cannot_be_read_for_certain_is_refused(read, content, message):
    with pytest.raises(KgtoolError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("name", "message"), [("t.parquet", "cut off or damaged"), ("t.xlsx", "the format of")]
)
def test_a_file_of_another_format_is_named(read, name, message):
    with pytest.raises(KgtoolError, match=message):
        read(CLEAN, name)


def test_any_mix_of_line_endings_and_blank_lines_reads_the_same(stage, tmp_path):
    draw, path = random.Random(0), tmp_path / "t.csv"
    cells = {"x": "x", "": None, '"a\r\n \n,""b"""': 'a\r\n \n,"b"'}
    staged = stage(lambda staged: None)
    for _ in range(40):
        rows = [(draw.choice([*cells]), str(id_), draw.choice([*cells])) for id_ in range(4)]
        lines = [*draw.sample(["Title", "", " "], draw.randrange(3)), "a,id,b"]
        for row in rows:
            lines += [",".join(row), *draw.sample(["", "  ", "\t"], draw.choice([0, 0, 0, 1, 2]))]
        path.write_bytes("".join(line + draw.choice(["\n", "\r\n"]) for line in lines).encode())
        Table(staged, path, "id").read("t", {"a": "verbatim", "id": "digits", "b": "verbatim"})
        found = staged.sql.execute("SELECT a, id, b FROM t ORDER BY id").fetchall()
        assert found == [(cells[a], id_, cells[b]) for a, id_, b in rows], path.read_bytes()


@pytest.mark.parametrize("untidy", ["", " \n"])
def test_gzip_that_is_cut_anywhere_is_refused(read, untidy):
    draw = random.Random(0)
    rows = "".join(f"{draw.getrandbits(40)},,Senna\n" for _ in range(20_000))
    data = gzip.compress(f"{CLEAN}{untidy}{rows}".encode())
    for length in (len(data) // 2, len(data) - 9, len(data) - 3):
        with pytest.raises(KgtoolError, match="cut off"):
            read(data[:length], "t.csv.gz")


@pytest.mark.parametrize(
    ("length", "message"), [(2_001, "limit of 2,000 bytes"), (8_000_001, "limit of 8,000,000")]
)
def test_a_cell_or_row_past_its_limit_is_refused(read, length, message):
    with pytest.raises(KgtoolError, match=message):
        read(f"{CLEAN}8,,{'x' * length}\n")


@pytest.mark.parametrize("title", ["", "Title\n"])
def test_a_table_that_fills_a_sheet_was_cut(read, title):
    rows = 1_048_575 - bool(title)
    with pytest.raises(KgtoolError, match="1,048,576 rows"):
        read(f"{title}id,seen\n" + ",\n" * rows)
    assert read(f"{title}id,seen\n" + ",\n" * 1_048_576) == []

import pytest

from kgtool.errors import KgtoolError
from kgtool.loaders.drug_maps.reader import read_drug_maps


@pytest.fixture
def read(stage, tmp_path):
    def run(text):
        (tmp_path / "map.txt").write_text(text)
        staged = stage(read_drug_maps, [tmp_path / "map.txt"])
        return staged.rows("SELECT ndc, rxcui, atc4 FROM mappings")

    return run


def test_each_dashed_form_is_padded_in_its_own_place(read):
    rows = read("NDC;ATC4\n1234-5678-90;c07ab\n12345-678-90;C07AB02\n12345-6789-0;C07AB\n1;\n")
    assert rows == [(ndc, None, "C07AB") for ndc in ("01234567890", "12345067890", "12345678900")]


def test_eleven_digit_codes_get_their_zeros_back(read):
    rows = read(",ndc,rxcui\n0,2322930.0,1.0\n1,5.1079e+10,1e+05\n \n2,63323026201,3\r\n")
    assert [row[:2] for row in rows] == [
        ("00002322930", "1"),
        ("51079000000", "100000"),
        ("63323026201", "3"),
    ]


def test_a_python_2_dictionary_is_read_as_data(read):
    assert read("{'00338500341': u'1665046', '00064100133': u''}") == [
        ("00338500341", "1665046", None)
    ]


def test_a_dictionary_is_never_run(read, tmp_path):
    with pytest.raises(KgtoolError, match="not a whole dictionary"):
        read(f"{{'1': open({str(tmp_path / 'ran')!r}, 'w')}}")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ndc,name\n1,x\n", "two or more of the columns"),
        ("ndc,atc4\n1234567890,C07AB\n", "ten digits"),
        ("ndc,atc4\n2322930,N06BA\n1234567890,C07AB\n", "ten digits"),
        ("ndc,atc4\n63323026201,N06BA\n1234567890,C07AB\n", "ten digits"),
        ("ndc,atc4\n1.23E+10,C07AB\n", "a spreadsheet has rounded"),
        pytest.param("{" + " " * 20_000_000, "limit of 20,000,000 bytes", id="long"),
        ("rxcui,atc4\n1,Meto\n", "level 4"),
        ("rxcui,atc4\n", "has no row"),
    ],
)
def test_an_unusable_map_is_refused(read, text, message):
    with pytest.raises(KgtoolError, match=message):
        read(text)

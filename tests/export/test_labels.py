import pandas as pd
import pytest

from kgtool.errors import KgtoolError
from kgtool.export.labels import read_labels

KNOWN = "ICD9CM:428.0 ICD9CM:038.9 ICD9CM:401.9 ICD9CM:E880.1 ICD10CM:E88.01 ATC:C07AB ATC:N02BE"
LATER = "ICD10CM:I50.9 ICD9CM:486 ATC:A01AA"
DEFAULT_DRUGS = {"ATC:C07AB", "ATC:N02BE"}


@pytest.fixture
def relabel(tmp_path):
    def run(text, later=LATER):
        rows = [
            (key, "drug" if key.startswith("ATC") else "diagnosis", key in KNOWN, key in KNOWN)
            for key in f"{KNOWN} {later}".split()
        ]
        (tmp_path / "labels.csv").write_text(text, encoding="utf-8")
        codes = pd.DataFrame(rows, columns=["key", "kind", "known", "label"])
        return read_labels(tmp_path / "labels.csv").relabel(codes)

    return run


def labels(codes):
    assert codes["label"].dtype == bool
    return set(codes["key"][codes["label"]])


@pytest.mark.parametrize(
    "text",
    [
        "4280\n0389\n401\n486\n",
        "\ufeff428.0\r\n\r\nicd9cm:038.9\r\n401\r\n486\r\n4280",
        ",code,\r\n0,4280,\n  \n1,0389,\r\n2,401,\n3,486,\n",
        "My labels\nSystem;Code\nICD-9;'4280 '\n;\n9;0389\n;401\nICD9CM;486\n",
    ],
)
def test_listed_codes_match_in_full_and_the_other_kind_keeps_its_labels(relabel, text):
    codes, about = relabel(text)
    assert labels(codes) == {"ICD9CM:428.0", "ICD9CM:038.9"} | DEFAULT_DRUGS
    assert "group" not in codes
    assert (about["listed"], about["unmatched_examples"], about["held_out_only"]) == (4, ["401"], 1)


def test_a_group_needs_a_known_code_and_then_takes_later_ones(relabel):
    codes, about = relabel("code,label\n4280,heart\nI509,heart\xa0\n486,lung\n4019,\nc07ab,\n")
    assert labels(codes) == {"ICD9CM:428.0", "ICD10CM:I50.9", "ICD9CM:401.9", "ATC:C07AB"}
    groups = codes.set_index("key")["group"].dropna().to_dict()
    assert groups == {"ICD9CM:428.0": "heart", "ICD10CM:I50.9": "heart"}
    assert about["labels"] == {"diagnosis": 2, "drug": 1}


def test_a_held_out_patient_cannot_switch_off_the_default_labels(relabel):
    text = "4280\nA01AA\n"
    assert labels(relabel(text)[0]) == labels(relabel(text, later="")[0]) > DEFAULT_DRUGS


@pytest.mark.parametrize("text", ["E880.1", "code,system\nE8801,ICD9CM"])
def test_a_dot_or_a_system_settles_which_code_is_meant(relabel, text):
    assert labels(relabel(text)[0]) == {"ICD9CM:E880.1"} | DEFAULT_DRUGS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("4280\n389", "038.9 saved as a number"),
        ("428.0\n38.9", "038.9 saved as a number"),
        ("428\n401.9", "428.0 saved as a number"),
        ("code;label\n401,9;a", "saved as a number"),
        ("4280.0\n486.0", "saved as a number"),
        ("code,label\n4280,Heart\n4019,heart", "Heart and heart"),
        ("E8801", "could be ICD9CM:E880.1 or ICD10CM:E88.01"),
        ("code,label\n4280,a\n428.0,b", "two labels"),
        ("code,system\n4280,READ", "the system READ"),
        ("4280,heart\n486,lung", "Line 1"),
        ("428", "no code of this dataset"),
        ("486", "no code of a training patient"),
        ("\n", "lists no codes"),
    ],
)
def test_a_list_that_would_be_misread_is_refused(relabel, text, message):
    with pytest.raises(KgtoolError, match=message):
        relabel(text)


def test_a_code_that_may_have_lost_a_zero_is_not_taken_for_another(relabel):
    with pytest.raises(KgtoolError, match=r"038\.9 saved as a number.*write ICD9CM:389"):
        relabel("4280\n389", later="ICD9CM:389")
    for text in ("4280\nICD9CM:389", "4280\n389\n042"):
        assert labels(relabel(text, later="ICD9CM:389")[0]) == {"ICD9CM:428.0"} | DEFAULT_DRUGS


def test_a_column_named_group_groups_and_any_other_is_named_as_unread(relabel):
    codes, _ = relabel("code,group\n4280,heart\n4019,heart\n")
    assert codes["group"].dropna().tolist() == ["heart"] * 2
    assert relabel("code,ccs\n4280,108\n")[1]["unread_columns"] == ["ccs"]


def test_a_higher_level_of_atc_stands_for_its_classes(relabel):
    codes, about = relabel("C07A\nATC:N02\nA01\n", later="ATC:C07AA ATC:A01AA")
    groups = codes.set_index("key")["group"].dropna().to_dict()
    assert groups == {"ATC:C07AB": "ATC:C07A", "ATC:C07AA": "ATC:C07A", "ATC:N02BE": "ATC:N02"}
    assert about["unmatched_examples"] == ["A01"]

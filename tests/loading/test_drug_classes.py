import pytest

from kgtool.loading.drug_classes import DrugClassifier

DEXAMETHASONE = ["A01AC", "D07AB", "H02AB", "R01AD", "S01BA", "S03BA"]
MEDICINES = [
    ([], ["6918"], ["metoprolol"], ["C07AB"]),
    (["1"], ["866514"], [], ["C07AB"]),
    (["2"], ["77"], [], []),
    ([], [], ["oxycodone"], ["N02AA"]),
    ([], [], ["acetaminophen / oxycodone"], ["N02AJ"]),
    ([], [], ["sodium"], ["A12CA"]),
    ([], [], ["dexamethasone"], DEXAMETHASONE),
]


@pytest.mark.parametrize(
    ("name", "classes"),
    [
        ("Metoprolol", ["C07AB"]),
        ("*NF* METOPROLOL Succinate XL (Toprol) 12.5 mg", ["C07AB"]),
        ("Oxycodone-Acetaminophen (5mg-325mg)", ["N02AJ"]),
        ("Oxycodone-Aspirin", []),
        ("Oxycodone 5 mg/Aspirin 325 mg Tab", []),
        ("Oxycodone (with aspirin)", []),
        ("Oxycodone with Calcium", []),
        ("Oxycodone #3", []),
        ("Metoprolol HCT", []),
        ("Sodium Citrate 4%", []),
        ("Meto", []),
        (None, []),
    ],
)
def test_names(name, classes):
    assert DrugClassifier(MEDICINES, []).classify(None, name, "PO")[1] == classes


@pytest.mark.parametrize(
    ("route", "classes"),
    [
        ("IV", ["H02AB"]),
        ("PO/NG", ["H02AB"]),
        ("BOTH EYES", ["S01BA", "S03BA"]),
        ("TP", ["D07AB"]),
        ("VG", DEXAMETHASONE),
        (None, DEXAMETHASONE),
    ],
)
def test_the_route_rules_out_classes(route, classes):
    assert DrugClassifier(MEDICINES, []).classify(None, "Dexamethasone", route) == ("name", classes)


@pytest.mark.parametrize(
    ("ndc", "mappings", "expected"),
    [
        ("9", [], ("name", ["N02AA"])),
        ("1", [], ("ndc", ["C07AB"])),
        ("1", [("1", None, "A10BA")], ("map", ["A10BA"])),
        ("9", [("9", "5", None), (None, "5", "A10BA")], ("map", ["A10BA"])),
        ("9", [("9", "6918", None)], ("map", ["C07AB"])),
        ("2", [(None, "77", "A10BA")], ("map", ["A10BA"])),
    ],
)
def test_the_map_goes_before_the_ndc_and_the_ndc_before_the_name(ndc, mappings, expected):
    assert DrugClassifier(MEDICINES, mappings).classify(ndc, "Oxycodone", None) == expected

from collections import Counter

import pandas as pd
import pyarrow as pa
import pytest

from kgtool.errors import KgtoolError
from kgtool.export.cohorts import choose_cohort
from kgtool.export.split import with_split


def visits_of(patients):
    """Each patient is a list of visits, and each visit a string of one-letter codes."""
    return pa.Table.from_pylist([
        {"patient": id_, "visit": f"{id_}-{i}", "split": "", "diagnoses": list(codes)}
        for id_, visits in sorted(patients.items())
        for i, codes in enumerate(visits)
    ])  # fmt: skip


def alike(count):
    return {str(number): ["a", "a"] for number in range(1, count + 1)}


@pytest.mark.parametrize(
    ("name", "sizes"),
    [("cgl", [6000, 125, 1221]), ("chet", [6000, 493, 1000]), ("chet", [600, 49, 100])],
)
def test_the_published_sizes_or_their_shares(name, sizes):
    visits = visits_of(alike(sum(sizes)))
    counts = Counter(choose_cohort(name, visits, visits["visit"].to_pylist(), None).split.values())
    assert [counts[split] for split in ("train", "validation", "test")] == sizes


def test_the_first_with_each_code_and_the_one_with_most_visits_train():
    patients = {id_: [id_, "a"] for id_ in "12345678"} | {"9": ["z", "a"], "10": ["z", "a"]}
    patients |= {"11": ["a"] * 3, "12": ["a", "a"]}
    cohort = choose_cohort("chet", visits_of(patients), (), None)
    assert {id_ for id_, split in cohort.split.items() if split != "train"} == {"10", "12"}
    assert cohort.flow["forced"] == 10


def test_each_rule_counts_those_it_removes_and_they_only_train():
    visits = visits_of(alike(6) | {"single": [""], "gap": ["a", "", "a"]})
    cohort = choose_cohort("cgl", visits, {"1-0", "2-1", "3-1", "4-1", "5-1", "gap-2"}, None)
    assert list(cohort.flow["removed"].values()) == [1, 1, 2]
    assert cohort.patients == ["2", "3", "4", "5"]
    assert {cohort.split[id_] for id_ in ("1", "6", "single", "gap")} == {"train"}


def test_a_users_split_holds_out_only_the_cohort_whose_held_out_codes_are_no_labels():
    visits = visits_of(alike(2) | {"3": ["a", "b"], "4": ["bc"], "5": ["a"]})
    cohort = choose_cohort("chet", visits, (), {"1": "train", "3": "test", "4": "test"})
    assert cohort.split == {"1": "train", "3": "test", "4": "train", "5": "train"}
    assert cohort.flow["not_held_out"] == 1
    visits, _ = with_split(visits, cohort.split)
    codes = pd.DataFrame({"key": list("abcx"), "kind": ["diagnosis"] * 3 + ["drug"], "label": True})
    for protocol, expected in {"strict": "ax", "paper": "abx"}.items():
        assert "".join(cohort.relabel(codes, visits, protocol).query("label")["key"]) == expected


@pytest.mark.parametrize(
    ("name", "patients", "chosen", "message"),
    [
        ("cgl", alike(5), None, "empty.*5 have no note.*--cohort chet"),
        ("cgl", {"1": ["a"]}, None, "empty.*Leave out --cohort"),
        ("chet", alike(2), None, "too small to split"),
        ("chet", alike(5), {"x": "test"}, "No patient of the split"),
    ],
)
def test_a_cohort_that_cannot_be_used_says_why(name, patients, chosen, message):
    with pytest.raises(KgtoolError, match=message):
        choose_cohort(name, visits_of(patients), (), chosen)

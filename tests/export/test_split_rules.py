from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

from kgtool.errors import KgtoolError
from kgtool.export.periods import data_ends, has_real_dates
from kgtool.export.split_rules import Rule


def visits(seed, year=2010):
    rng = np.random.default_rng(seed)
    rows = [
        {"patient": f"p{n}", "split": None, "site": f"s{n % 20 if rng.random() < 0.95 else 0}"}
        | {"admitted": datetime(year, 1, 1) + timedelta(days=int(day))}
        for n in range(300)
        for day in rng.integers(2000) + np.sort(rng.integers(400, size=3))
    ]
    return pa.Table.from_pylist(rows)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("text", ["site", "site:s0, s3"])
def test_no_visit_of_a_test_site_trains(seed, text):
    split, rule = Rule.parse(text).apply(visits(seed), "d", real_dates=False)
    table = split.to_pandas()
    assert set(table["split"][table["site"].isin(rule["test"])]) == {"test"}
    assert table.groupby("patient")["split"].nunique().max() == 1
    assert 0.1 < np.mean(table["split"] == "test") < 0.35 and table["split"].nunique() == 3


@pytest.mark.parametrize("text", ["time", "time:2014-06-01"])
def test_nothing_from_the_test_period_trains(text):
    split, rule = Rule.parse(text).apply(visits(0), "d", real_dates=True)
    table = split.to_pandas()
    is_later = table["admitted"] >= rule["test"][0]
    assert set(table["split"][is_later]) == {"test", "follow-up"}
    assert set(table["split"][~is_later]) == {"train", "validation"}
    assert set(table["patient"][table["split"] == "test"]).isdisjoint(table["patient"][~is_later])


def test_no_test_patient_moves_the_end_of_the_training_data():
    split, _ = Rule.parse("site").apply(visits(0), "d", real_dates=True)
    late = {"patient": "late", "split": "test", "site": "s0", "admitted": datetime(2020, 1, 1, 9)}
    before = data_ends("tables", split)
    after = data_ends("tables", pa.Table.from_pylist([*split.to_pylist(), late]))
    assert after["training"] == before["training"] <= before["all"] < after["all"]
    assert data_ends("mimic4", split) == {}


@pytest.mark.parametrize(
    ("text", "year", "message"),
    [
        ("time", 2150, "shifted or made up"),
        ("time:1990-01-01", 2010, "leaves no training patient"),
        ("time:2020-01-01", 2010, "leaves no test patient"),
        ("time:June", 2010, "is no date"),
        ("site:x", 2010, "has no site x"),
    ],
)
def test_a_rule_that_cannot_split_is_refused(text, year, message):
    own = visits(0, year)
    with pytest.raises(KgtoolError, match=message):
        Rule.parse(text).apply(own, "d", real_dates=has_real_dates("tables", own))

"""Lab results as codes, such as creatinine above 1.9, which every model can read.

A level is the child of the next less extreme one, and in the end of its test. So a value that is
above one cut counts as above all lower ones too.
"""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kgtool.data.visits import training_visits, with_column
from kgtool.export.records import Records
from kgtool.ragged import Array, as_lists, list_sizes, owners

QUANTILES = (0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95)
FEWEST_VISITS = 20  # with a value, for a test to have levels
_MEDIAN = QUANTILES.index(0.5)
_NO_LEVEL = len(QUANTILES) + 1
Cuts = dict[str, list[float]]


def fit_cuts(visits: pa.Table) -> Cuts:
    """For each test, the quantiles of its first value in the training split of ``visits``."""
    visit, test, value, keys = _results(training_visits(visits))
    results = pd.DataFrame({"visit": visit, "test": test, "value": value}).dropna()
    cuts = {}
    for number, first in results.drop_duplicates(["visit", "test"]).groupby("test")["value"]:
        if len(first) >= FEWEST_VISITS:
            quantiles = np.quantile(first, QUANTILES)
            cuts[keys[int(str(number))]] = [float(f"{cut:.4g}") for cut in quantiles]
    return dict(sorted(cuts.items()))


def with_levels(records: Records, cuts: Cuts) -> Records:
    """The ``records`` with levels by these ``cuts`` for labs, each from when it was reached."""
    visits = records.visits
    visit, test, value, keys = _results(visits)
    table = np.array([cuts.get(key, [np.nan] * len(QUANTILES)) for key in keys])
    place = np.zeros(len(test), np.int64)
    for column in table.T:
        place += value > column[test]
    has_cuts = np.array([key in cuts for key in keys], bool)
    place[np.isnan(value) | ~has_cuts[test]] = _NO_LEVEL
    level, distinct = pd.factorize(test.astype(np.int64) * (_NO_LEVEL + 1) + place)

    pairs = zip(*np.divmod(distinct, _NO_LEVEL + 1), strict=True)
    names, tree = _named([(keys[number], own) for number, own in pairs], cuts, records.tree)
    is_first = ~pd.Series(visit * len(distinct) + level).duplicated().to_numpy()
    sizes = np.bincount(visit[is_first], minlength=len(visits))
    columns = {
        "labs": pa.array(names, pa.string()).take(level[is_first]),
        "lab_times": pc.list_flatten(visits["lab_times"]).combine_chunks().filter(is_first),
        "lab_values": pa.array(np.nan_to_num(value[is_first]), pa.float32()),
    }
    for name, flat in columns.items():
        visits = with_column(visits, name, as_lists(sizes, flat))
    return replace(records, visits=visits, tree=tree)


def without_level(key: str) -> str:
    """The test of a level's ``key``. Any other key stays as it is."""
    return re.sub(r" (<=|>) -?[\d.]+(e[-+]\d+)?$", "", key)


def _named(
    levels: list[tuple[str, int]], cuts: Cuts, tree: pd.DataFrame
) -> tuple[list[str], pd.DataFrame]:
    """The key of each pair of a test and a place among its cuts; and the tree with those keys."""
    keys = []
    rows = {}
    for test, place in levels:
        parent = test
        for sign, words, cut in _steps(cuts.get(test, []), place):
            key = f"{test} {sign} {cut:g}"
            name = f"{tree['name'][test]} {words} {cut:g}"
            rows[key] = {"name": name, "parents": [parent], "related": []}
            parent = key
        keys.append(parent)
    return keys, pd.concat([tree, pd.DataFrame.from_dict(rows, orient="index")]) if rows else tree


def _steps(cuts: list[float], place: int) -> list[tuple[str, str, float]]:
    """The levels from the median out to that of a value which is above ``place`` of the cuts."""
    if place == _NO_LEVEL:
        return []
    if place > _MEDIAN:
        return [(">", "above", cut) for cut in sorted(set(cuts[_MEDIAN:place]))]
    return [("<=", "at most", cut) for cut in sorted(set(cuts[place : _MEDIAN + 1]), reverse=True)]


def _results(visits: pa.Table) -> tuple[Array, Array, Array, list[str]]:
    """The visit, the test and the value of each result, in time order; and the tests' keys."""
    tests = pc.list_flatten(visits["labs"]).combine_chunks().dictionary_encode()
    value = np.asarray(pc.list_flatten(visits["lab_values"]), np.float64)
    visit = owners(list_sizes(visits["labs"]))
    return visit, np.asarray(tests.indices), value, tests.dictionary.to_pylist()

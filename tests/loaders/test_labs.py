import random
from datetime import datetime, timedelta

import pytest

from kgtool.loaders import labs
from kgtool.loaders.mimic.reader import read_mimic
from tests.files import write_mimic3

START = datetime(2101, 1, 21)


def test_a_result_is_placed_by_its_sample_and_known_from_its_entry(stage, tmp_path):
    rows = [
        (1, "", 7, "2101-01-25 14:00", 1.5, "2101-01-25 16:00"),
        (1, "", 7, "2101-01-26 14:00", 2),
        (1, 900, 8, "2101-01-21 10:00", ""),
    ]
    items = [(7, "Creatinine", "Blood", "2160-0"), (9, "Unused", "Blood", "1-1")]
    files = write_mimic3(tmp_path / "labs", labevents=rows, d_labitems=items)
    staged = stage(read_mimic, write_mimic3(tmp_path / "rest"), labs=files)
    assert staged.rows("FROM measured") == [
        ("900", "MIMICITEM:7", datetime(2101, 1, 25, 16), 1, [1.5], [0]),
        ("900", "MIMICITEM:8", datetime(2101, 1, 21, 10), 1, None, None),
    ]
    assert staged.dropped["labevents"] == {"not part of a visit": 1}
    assert staged.rows("FROM code_relations") == [("MIMICITEM:7", "LOINC:2160-0", "maps_to")]
    assert ("Creatinine (blood)",) in staged.rows("SELECT mimic3_name FROM codes")
    assert not stage(read_mimic, files, labs=type(files)("none")).size("measured")


@pytest.mark.parametrize("seed", range(2))
def test_at_any_time_the_first_lowest_and_highest_so_far_are_there(
    stage, tmp_path, monkeypatch, seed
):
    monkeypatch.setattr(labs, "ROWS_PER_SHARE", 100)
    rng = random.Random(seed)
    results = [
        (
            rng.choice([900, 100]),
            rng.randint(1, 5),
            rng.randint(0, 40),
            rng.choice([None, *range(9)]),
        )
        for _ in range(300)
    ]
    rows = [(1, v, test, START + timedelta(hours=h), value) for v, test, h, value in results]
    edges = stage(read_mimic, write_mimic3(tmp_path, labevents=rows)).rows("FROM measured")
    assert len(edges) == 10 and sum(len(edge[4]) for edge in edges) < 100
    for visit, key, first, count, values, seconds in edges:
        own = [(h, x) for v, test, h, x in results if (str(v), f"MIMICITEM:{test}") == (visit, key)]
        assert (first, count) == (START + timedelta(hours=min(h for h, _ in own)), len(own))
        hours = [(first - START + timedelta(seconds=s)) / timedelta(hours=1) for s in seconds]
        expected = []
        for hour, value in sorted(each for each in own if each[1] is not None):
            so_far = [x for _, x in expected]
            if not so_far or not min(so_far) <= value <= max(so_far):
                expected.append((hour, value))
        assert list(zip(hours, values, strict=True)) == expected

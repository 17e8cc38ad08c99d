import random

import pytest

from kgtool.loading import bolt, load_mimic, load_umls, reading
from tests.files import atom, relation, write_mimic3, write_release
from tests.graphs import snapshot, wipe


def random_files(folder, rng):
    cuis = [f"C{number}" for number in rng.sample(range(8), 6)]
    kinds = [("PAR", ""), ("RO", ""), ("RO", "causes")]
    relations = [
        relation(rng.choice(cuis), rel, rng.choice(cuis), rela, rng.choice(["MSH", "NCI"]))
        for rel, rela in rng.choices(kinds, k=60)
    ]
    times = ["", "2101-01-21 10:00:00", "2101-01-21 10:00:00.5", "2101-01-22"]
    orders = [
        (1, rng.choice([100, 900]), rng.choice("abcd"), "", "", rng.choice(times)) for _ in range(8)
    ]
    release = write_release(folder / "umls", [atom(cui, cui) for cui in cuis], relations)
    return release, write_mimic3(folder / "mimic", prescriptions=orders)


@pytest.mark.parametrize("seed", range(3))
def test_a_replacement_equals_a_first_load(home, db, tmp_path, monkeypatch, seed):
    monkeypatch.setattr(bolt, "EDGE_BATCH", 4)
    monkeypatch.setattr(reading, "BATCH", 2)

    def load(release, mimic):
        load_umls(release, replace=True, home=home), load_mimic(mimic, replace=True, home=home)
        return snapshot(home)

    rng = random.Random(seed)
    older, newer = random_files(tmp_path / "older", rng), random_files(tmp_path / "newer", rng)
    expected = load(*newer)
    wipe(home)
    assert load(*older) != expected
    db.write("MATCH (a)-[e:ISA]->(b) CREATE (a)-[twin:ISA]->(b) SET twin = properties(e)")
    assert load(*newer) == expected


def test_an_edge_that_is_the_same_is_left_alone(home, db, tmp_path):
    order = (1, 900, "a", "", "", "2101-01-21 10:00:00.5")
    load_mimic(write_mimic3(tmp_path, prescriptions=[order]), home=home)
    db.write("MATCH ()-[e:PRESCRIBED]->() SET e.remark = 'mine'")
    load_mimic(
        write_mimic3(tmp_path, prescriptions=[order, (1, 900, "b")]), replace=True, home=home
    )
    found = db.read("MATCH ()-[e:PRESCRIBED]->(d) RETURN e.remark AS remark ORDER BY d.name")
    assert found == [{"remark": "mine"}, {"remark": None}]

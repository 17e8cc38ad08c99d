import json

import pytest

from kgtool.database import Database, connect, finished_loads, stored_loads
from kgtool.errors import KgtoolError
from kgtool.loading import bolt, current_cui, load_gbert, load_mimic, load_umls
from tests.files import (
    ROWS,
    atom,
    small_release,
    write_gbert,
    write_mimic3,
    write_mimic4,
    write_release,
    write_table,
)
from tests.graphs import snapshot, wipe

NOTE = ' He said "no",\r\n\\"twice\\" | ½\n'
ORDERS = [
    (1, 900, "Current", "00378003201", "PO", "2101-01-21 10:00:00.5"),
    (1, 900, "Retired", "11111222233"),
    (1, 900, "Zero", "0"),
    (1, 100, 'Bl"ank, |', ""),
]
CLASSES = "MATCH (d:Drug)-[e:CLASSIFIED_AS]->(c) RETURN d.name, c.code, e.via ORDER BY d.name"
PATH = """MATCH path = (:Code {code: $code})-[:CHILD_OF*]->(root)
    WHERE NOT EXISTS { (root)-[:CHILD_OF]->() } RETURN [n IN nodes(path) | n.code]"""


def rows(db, text, **params):
    return [tuple(row) for row in db.stream(text, **params)]


@pytest.fixture
def umls(tmp_path):
    return small_release(tmp_path / "umls")


@pytest.fixture
def mimic(tmp_path):
    notes = [(1, 900, 1, NOTE, "Nursing", "2101-01-21")]
    titles = [("4280", "CHF NOS"), ("42822", "Chronic systolic heart failure")]
    return write_mimic3(
        tmp_path / "mimic", prescriptions=ORDERS, noteevents=notes, d_icd_diagnoses=titles
    )


def test_the_graph_holds_what_the_files_say(home, db, umls, mimic):
    load_umls(umls, home=home)
    (coverage,) = load_mimic(mimic, home=home).coverage
    assert rows(db, "MATCH (:Concept {cui: 'C2'})-[:ISA]->(c) RETURN c.name") == [
        ("Heart diseases",)
    ]
    assert rows(db, "MATCH (n:Note) RETURN n.text") == [(NOTE,)]
    assert rows(db, PATH, code="428.22") == [(["428.22", "428.2", "428", "420-429.99", "ICD9CM"],)]
    names = "MATCH (:Visit)-[:DIAGNOSED]->(c) RETURN c.name ORDER BY c.code"
    assert rows(db, names) == [
        ("038.9",), ("Congestive heart failure",), ("Chronic systolic heart failure",)
    ]  # fmt: skip
    assert rows(db, CLASSES) == [("Current", "C07AB", "ndc")]
    assert coverage.orders == {"ndc": 1, "unknown": 1, "uncoded": 2}
    assert coverage.drug_misses.keys() == {"Retired", "Zero", 'Bl"ank, |'}


def test_neither_the_order_nor_the_method_changes_the_graph(home, umls, mimic, tmp_path):
    longest = 'a "quoted" line\n' * 400_000
    notes = [(1, 900, 1, NOTE), (1, 900, 2, longest)]
    labs = [(1, 900, 7, f"2101-01-2{day}", value) for day, value in enumerate([0.1, -3e-7, 2e9])]
    write_mimic3(mimic, noteevents=notes, labevents=[*labs, (1, 900, 8, "2101-01-21")])
    loads = [
        (load_umls, umls),
        (load_gbert, write_gbert(tmp_path / "gbert")),
        (load_mimic, write_mimic4(tmp_path / "mimic4")),
        (load_mimic, mimic),
    ]
    graphs = []
    for order, method in [(loads, "bolt"), (loads, "importer"), (loads[::-1], "importer")]:
        wipe(home)
        assert order[0][0](order[0][1], method=method, home=home).method == method
        for load, path in order[1:]:
            load(path, home=home)
        graphs.append(snapshot(home))
    assert graphs[0] == graphs[1] == graphs[2]
    with pytest.raises(KgtoolError, match="needs an empty private database"):
        load_umls(umls, sources="MSH", replace=True, method="importer", home=home)


def test_loading_again_writes_nothing_and_other_data_needs_replace(home, mimic, monkeypatch):
    load_mimic(mimic, home=home)
    monkeypatch.delattr(Database, "write")
    assert load_mimic(mimic, home=home).method == "unchanged"
    with pytest.raises(KgtoolError, match="--replace"):
        load_mimic(write_mimic3(mimic, diagnoses_icd=[(1, 900, "4019")]), home=home)


def test_bad_input_changes_nothing(home, db, mimic):
    (mimic / "noteevents.csv").write_text('subject_id,hadm_id,row_id,text\n1,900,1,"cut')
    with pytest.raises(KgtoolError, match=r"noteevents\.csv"):
        load_mimic(mimic, home=home)
    assert rows(db, "MATCH (n) RETURN labels(n)") == [(["Kgtool"],)]


@pytest.mark.parametrize("stop_after", [2, 9, 18, 21])
def test_an_interrupted_load_is_unfinished_and_a_rerun_finishes_it(
    home, db, mimic, monkeypatch, stop_after
):
    load_mimic(mimic, home=home)
    unbroken, write, writes = snapshot(home), Database.write, iter(range(1, 99))
    wipe(home)

    def failing(*arguments, **params):
        result = write(*arguments, **params)
        if next(writes) == stop_after:
            raise KeyboardInterrupt
        return result

    monkeypatch.setattr(Database, "write", failing)
    for size in ("NODE_BATCH", "EDGE_BATCH"):
        monkeypatch.setattr(bolt, size, 1)
    with pytest.raises(KeyboardInterrupt):
        load_mimic(mimic, home=home)
    with pytest.raises(KgtoolError, match="mimic3 is unfinished"):
        finished_loads(db)
    load_mimic(mimic, home=home)
    assert snapshot(home) == unbroken


def test_replacing_gives_the_graph_of_a_fresh_load(home, umls, mimic, tmp_path):
    newer = small_release(tmp_path / "newer", without={"C1", "C3", "C7"}, extra=[atom("C9", "New")])
    smaller = write_mimic3(
        tmp_path / "smaller",
        admissions=ROWS["admissions"][:1],
        prescriptions=ORDERS[:1],
        noteevents=[],
        d_icd_diagnoses=[],
    )
    load_umls(newer, home=home), load_mimic(smaller, home=home)
    fresh = snapshot(home)
    wipe(home)
    load_umls(umls, home=home), load_mimic(mimic, home=home)
    load_umls(newer, replace=True, home=home), load_mimic(smaller, replace=True, home=home)
    assert snapshot(home) == fresh


def test_replacing_keeps_runs_and_what_the_user_added(home, db, umls, mimic, tmp_path):
    load_umls(umls, home=home), load_mimic(mimic, home=home)
    db.write(
        """MATCH (gone:Concept {cui: 'C8'}), (kept:Concept {cui: 'C2'}), (v:Visit {id: '900'}),
                 (code:Code {code: '038.9'})
        SET kept.remark = 'mine'
        CREATE (gone)-[:ISA {mine: 1}]->(kept), (v)-[:DIAGNOSED {mine: 2}]->(code),
               (:Concept {cui: 'own'})-[:RELATED {mine: 3}]->(kept),
               (:Run)-[:MADE]->(:Prediction)-[:FOR {mine: 4}]->(v)"""
    )
    load_umls(small_release(tmp_path / "newer", without={"C8"}), replace=True, home=home)
    load_mimic(write_mimic3(mimic, diagnoses_icd=[(1, 900, "4019")]), replace=True, home=home)
    assert rows(db, "MATCH ()-[e WHERE e.mine > 0]->() RETURN count(*)") == [(4,)]
    assert rows(db, "MATCH (c:Concept {cui: 'C2'}) RETURN c.remark") == [("mine",)]
    assert rows(db, PATH, code="038.9") == [(["038.9", "038", "001-139.99", "ICD9CM"],)]


def test_a_drug_map_classes_without_umls_and_its_rows_are_fingerprinted(home, db, mimic, tmp_path):
    def load(atc4, **options):
        table = write_table(tmp_path / "map.csv", "ndc atc4", [("11111-2222-33", atc4)])
        load_mimic(mimic, drug_maps=table, home=home, **options)
        assert rows(db, CLASSES) == [("Retired", atc4, "map")]
        return finished_loads(db)["mimic3-drug-map"]["fingerprint"]

    first = load("A10BA")
    assert rows(db, PATH, code="A10BA") == [(["A10BA", "A10B", "A10", "A", "ATC"],)]
    with pytest.raises(KgtoolError, match="drug-map"):
        load("N02BE")
    assert load("N02BE", replace=True) != first
    assert rows(db, "MATCH (c:Code {code: 'A10'}) RETURN c") == []


def test_extraction_goes_stale_with_the_notes_or_the_umls_only(home, db, umls, mimic):
    def state_after(load, path):
        db.write("MERGE (l:Load {source: 'notes'}) SET l.state = 'done'")
        load(path, replace=True, home=home)
        return stored_loads(db)["notes"]["state"]

    load_mimic(mimic, home=home)
    assert state_after(load_mimic, write_mimic3(mimic, procedures_icd=[(1, 900, "3605")])) == "done"
    assert state_after(load_mimic, write_mimic3(mimic, noteevents=[(1, 900, 1, "New")])) == "stale"
    assert state_after(load_umls, umls) == "stale"
    with pytest.raises(KgtoolError, match=r"out of date\. Run `kgtool extract`"):
        finished_loads(db)


def test_a_retired_cui_leads_to_its_successor(home, db, tmp_path, caplog):
    history = [{"cui1": "C1", "rel": "SY", "cui2": "C2"}, {"cui1": "C3", "rel": "DEL"}]
    load_umls(write_release(tmp_path, [atom("C2", "Fever")], MRCUI=history), home=home)
    assert current_cui(db, "C1") == current_cui(db, "C2") == "C2"
    assert "merged C1 into C2" in caplog.text
    with pytest.raises(KgtoolError, match="C3 was deleted"):
        current_cui(db, "C3")
    with pytest.raises(KgtoolError, match="no concept C4"):
        current_cui(db, "C4")


def test_gbert_drugs_stay_at_level_3(home, tmp_path):
    assert "not time order" in str(load_gbert(write_gbert(tmp_path), home=home))
    with connect(home) as db:
        assert rows(db, CLASSES) == [("C07A", "C07A", "source"), ("N02B", "N02B", "source")]
        assert finished_loads(db)["gbert"]["labels"] == ["A01A", "C07A", "N02B"]


def test_the_command_line_leads_from_step_to_step(kgtool, home, umls, mimic, monkeypatch):
    def step():
        return json.loads(kgtool("status", "--json").stdout)["next"]

    assert "kgtool demo" in step()
    assert "physionet.org" in kgtool("load", "mimic").stderr
    monkeypatch.setenv("KGTOOL_MIMIC", str(mimic))
    report = json.loads(kgtool("load", "mimic", "--json").stdout)
    assert report["tables"][0] == {"table": "patients", "read": 1, "kept": 1, "dropped": {}}
    assert "load umls" in step()
    assert "mimic3: 1 of 4 (25.0%) main drug orders" in kgtool("load", "umls", umls).stdout
    assert "kgtool extract" in step()
    (home.folder("exports/one") / "manifest.json").touch()
    assert "kgtool train" in kgtool("status").stdout


def test_admissions_outside_a_life_are_flagged_and_counted(home, db, tmp_path):
    report = load_mimic(
        write_mimic3(tmp_path, patients=[(1, "F", "2102-01-01", "2103-05-31")]), home=home
    )
    visits = "MATCH (v:Visit) RETURN v.age, v.flags ORDER BY v.position"
    assert rows(db, visits) == [(None, ["before-birth"]), (1, ["after-death"])]
    assert "Flagged visits: 1 after-death, 1 before-birth" in str(report)

"""`--add` adds, and `--replace` removes only what it counts."""

import random

import pytest

import kgtool
from kgtool.database import Database, finished_loads
from kgtool.demo.generate import write_mimic, write_synthea
from kgtool.errors import KgtoolError
from kgtool.loading import load_gbert, load_mimic, load_synthea
from tests.files import ROWS, write_gbert, write_mimic3, write_table
from tests.graphs import snapshot, wipe
from tests.loaders.test_synthea import export as write_tables

OTHER = {
    "patients": [(2, "M", "2050-01-01")],
    "admissions": [(2, 200, "2110-01-01 08:00:00", "2110-01-03 08:00:00")],
    "diagnoses_icd": [(2, 200, "4019")],
}
CLASSES = (
    "MATCH (d:Drug)-[:CLASSIFIED_AS]->(c) RETURN DISTINCT d.dataset, c.code ORDER BY d.dataset"
)


def content(home):
    return [line for line in snapshot(home) if '["Load"]' not in line]


def values(db, text):
    return [tuple(row) for row in db.stream(text)]


def write_visits(folder, visits):
    """Each visit is (patient, id, day), and its content follows from its id."""
    tables = {name: [] for name in ("admissions", "diagnoses_icd", "prescriptions", "noteevents")}
    for patient, id_, day in visits:
        rng, time = random.Random(id_), f"2101-01-{day:02} 08:00:00"
        tables["admissions"].append((patient, id_, time, f"2101-01-{day + 3:02} 09:00:00"))
        tables["diagnoses_icd"] += [
            (patient, id_, c) for c in rng.sample(["4280", "0389", "486"], 2)
        ]
        tables["prescriptions"] += [
            (patient, id_, name, "", "", time) for name in rng.choices("abc", k=3)
        ]
        tables["noteevents"].append((patient, id_, id_, f"Note {id_}", "Nursing", time))
    patients = [(patient, "F") for patient in {visit[0] for visit in visits}]
    return write_mimic3(folder, patients=patients, **tables)


@pytest.mark.parametrize("seed", range(2))
def test_adding_in_any_order_gives_the_graph_of_one_load(home, tmp_path, seed):
    rng = random.Random(seed)
    visits = [(rng.randint(1, 4), id_, rng.randint(1, 20)) for id_ in range(1, 13)]
    load_mimic(write_visits(tmp_path / "all", visits), home=home)
    whole = content(home)
    wipe(home)
    rng.shuffle(visits)
    batches = [write_visits(tmp_path / str(at), visits[at : at + 6]) for at in (0, 4, 8)]
    for batch in batches:
        load_mimic(batch, add=True, home=home)
    assert content(home) == whole
    assert load_mimic(batches[1], add=True, home=home).method == "unchanged"
    assert load_mimic(batches[0], home=home).method == "unchanged"


@pytest.mark.parametrize("stop_after", [2, 7, 12])
def test_an_interrupted_addition_loses_nothing_and_has_to_be_finished(
    home, db, tmp_path, monkeypatch, stop_after
):
    visits = [(1, 1, 9), (2, 2, 1), (1, 3, 2), (3, 4, 5), (4, 5, 5)]
    load_mimic(write_visits(tmp_path / "all", visits[:4]), home=home)
    whole = content(home)
    load_mimic(write_visits(tmp_path / "a", visits[:2]), replace=True, home=home)
    more, write, writes = (
        write_visits(tmp_path / "b", visits[2:4]),
        Database.write,
        iter(range(1, 99)),
    )

    def failing(*arguments, **params):
        if next(writes) == stop_after:
            raise KeyboardInterrupt
        return write(*arguments, **params)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Database, "write", failing)
        load_mimic(more, add=True, home=home)
    with pytest.raises(KgtoolError, match=r"unfinished.*would remove 1 Patient"):
        load_mimic(more, home=home)
    with pytest.raises(KgtoolError, match="unfinished"):
        load_mimic(write_visits(tmp_path / "c", visits[4:]), add=True, home=home)
    load_mimic(more, add=True, home=home)
    assert content(home) == whole and finished_loads(db)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"patients": [(1, "M")]}, "patient 1 is loaded already with another sex"),
        ({"admissions": [(1, 900, "2101-01-19")]}, "visit 900 is loaded already with other times"),
        (OTHER | {"admissions": [(2, 900, "2110-01-01")], "diagnoses_icd": []}, "another patient"),
        ({"noteevents": [(1, 900, 1, "Other")]}, "note 1 is loaded already with another text"),
    ],
)
def test_adding_changes_nothing_that_is_loaded(home, tmp_path, tables, message):
    load_mimic(write_mimic3(tmp_path / "a", noteevents=[(1, 900, 1, "Text")]), home=home)
    before = snapshot(home)
    with pytest.raises(KgtoolError, match=message):
        load_mimic(write_mimic3(tmp_path / "b", **tables), add=True, home=home)
    assert snapshot(home) == before


def test_adding_fills_in_blanks_and_keeps_notes_with_one_row_number_apart(home, db, tmp_path):
    still_in = [ROWS["admissions"][0], ROWS["admissions"][1][:3]]
    first = write_mimic3(tmp_path / "a", admissions=still_in, noteevents=[(1, 900, 1, "One")])
    load_mimic(first, home=home)
    load_mimic(write_mimic3(tmp_path / "b", noteevents=[(1, 100, 1, "Two")]), add=True, home=home)
    notes = "MATCH (v)-[:HAS_NOTE]->(n) RETURN v.discharged.year, n.text ORDER BY v.position"
    assert values(db, notes) == [(2101, "One"), (2103, "Two")]


def test_visits_that_were_loaded_without_a_table_say_so_until_they_get_it(home, db, tmp_path):
    lacking = "MATCH (v:Visit) WHERE 'orders-not-loaded' IN v.flags RETURN v.id ORDER BY v.id"
    load_mimic(write_mimic3(tmp_path / "a"), home=home)
    with_orders = write_mimic3(tmp_path / "b", **OTHER, prescriptions=[(2, 200, "a")])
    load_mimic(with_orders, add=True, home=home)
    assert values(db, lacking) == [("100",), ("900",)]
    one_way = content(home)
    wipe(home)
    load_mimic(with_orders, home=home)
    assert "2 orders-not-loaded" in str(load_mimic(tmp_path / "a", add=True, home=home))
    assert content(home) == one_way
    load_mimic(write_mimic3(tmp_path / "a", prescriptions=[(1, 900, "a")]), add=True, home=home)
    assert values(db, lacking) == []
    assert values(db, "MATCH (d:Drug) RETURN d.orders") == [(2,)]


def test_the_other_datasets_add_too(home, db, tmp_path):
    load_gbert(write_gbert(tmp_path / "a"), home=home)
    more = write_gbert(tmp_path / "b", single=[(4, 50, ["4280"], ["C07AB"])])
    load_gbert(more, add=True, home=home)
    added = content(home)
    wipe(home)
    load_gbert(more, home=home)
    assert content(home) == added

    folder = write_synthea(tmp_path / "synthea", patients=4)
    load_synthea(folder, home=home)
    whole = content(home)
    orders = (folder / "medications.csv").rename(tmp_path / "medications.csv")
    assert load_synthea(folder, replace=True, home=home).method == "unchanged"
    wipe(home)
    load_gbert(more, home=home), load_synthea(folder, home=home)
    orders.rename(folder / "medications.csv")
    load_synthea(folder, add=True, home=home)
    assert content(home) == whole


def test_what_a_replacement_removes_is_counted_and_the_users_edges_return(home, db, tmp_path):
    first = write_mimic3(tmp_path / "a", noteevents=[(1, 900, 1, "Secret")])
    other = write_mimic3(tmp_path / "b", **OTHER)
    load_mimic(first, home=home)
    db.write("MATCH (p:Patient), (n:Note) CREATE (p)-[:IN]->(:Study)-[:CITES]->(n) SET p.arm = 'A'")
    before = content(home)
    removed = "1 Patient, 2 Visit, 1 Note, 2 HAD_VISIT, 1 NEXT, 3 DIAGNOSED, 1 HAS_NOTE; 2 edges"
    with pytest.raises(KgtoolError, match=f"--add to add.*would remove {removed} of your own"):
        load_mimic(other, home=home)
    assert content(home) == before
    assert f"Removed from mimic3: {removed}" in str(load_mimic(other, replace=True, home=home))
    assert values(db, "MATCH (p:Patient) RETURN p.id") == [("2",)]
    assert values(db, "MATCH (:Study)--(n:Removed) RETURN count(n)") == [(2,)]
    assert "Secret" not in str(snapshot(home))
    load_mimic(first, replace=True, home=home)
    assert content(home) == before


def test_predictions_are_marked_while_their_visits_are_gone_and_then_linked(home, db, tmp_path):
    first = write_mimic(tmp_path / "a", patients=30, notes=False)
    load_mimic(first, home=home)
    kgtool.export_graph("icd-atc", home=home)
    count = kgtool.train("diagnosis", model="frequency", home=home).published.predictions
    report = load_mimic(write_mimic3(tmp_path / "b"), replace=True, home=home)
    state = "MATCH (p:Prediction) RETURN p.orphaned, EXISTS { (p)-->(:Visit) }, count(*)"
    assert values(db, state) == [(True, False, count)] and f"{count} predictions" in str(report)
    published = kgtool.publish(home=home)
    assert (published.predictions, published.visits_not_in_graph) == (0, count)
    load_mimic(first, replace=True, home=home)
    assert values(db, state) == [(None, True, count)]

    db.write("MATCH (:Prediction)-[edge:FOR]->() DELETE edge")  # as kgtool 0.1 left them
    published = kgtool.publish(home=home)
    assert (published.predictions, published.visits_not_in_graph) == (count, 0)
    assert values(db, state) == [(None, True, count)]


def test_a_load_replaces_only_what_it_was_given(home, db, tmp_path):
    def drug_map(name, ndc, atc4):
        return write_table(tmp_path / name, "ndc atc4", [(ndc, atc4)])

    mimic3 = write_mimic3(tmp_path / "iii", prescriptions=[(1, 900, "a", "11111222233")])
    load_mimic(mimic3, drug_maps=drug_map("a.csv", "11111222233", "A10BA"), home=home)
    mimic4 = write_mimic(tmp_path / "iv", patients=3, version=4)
    notes = (mimic4 / "note").rename(tmp_path / "notes")
    load_mimic(mimic4, notes=notes, home=home)
    kept = (
        "MATCH (v {dataset: 'mimic4'})-[e]->(n) RETURN type(e), v.id, properties(n), properties(e)"
    )
    before = sorted(map(str, values(db, kept.replace("[e]", "[e:HAS_NOTE|UNDERWENT|PRESCRIBED]"))))
    ((ndc,),) = values(db, "MATCH (d:Drug {dataset: 'mimic4'}) RETURN min(d.ndc)")
    for table in ("prescriptions", "procedures_icd", "d_icd_procedures"):
        (mimic4 / "hosp" / f"{table}.csv.gz").unlink()
    report = load_mimic(mimic4, drug_maps=drug_map("b.csv", ndc, "N02BE"), replace=True, home=home)
    after = sorted(map(str, values(db, kept.replace("[e]", "[e:HAS_NOTE|UNDERWENT|PRESCRIBED]"))))
    assert after == before and "radiology-notes" in str(report)
    assert values(db, CLASSES) == [("mimic3", "A10BA"), ("mimic4", "N02BE")]
    load_mimic(mimic4, drug_maps=drug_map("c.csv", ndc, "C07AB"), add=True, home=home)
    assert sorted(values(db, CLASSES)[1:]) == [("mimic4", "C07AB"), ("mimic4", "N02BE")]


def test_kept_notes_never_pass_to_another_visit_with_the_same_id(home, db, tmp_path):
    load_mimic(write_mimic3(tmp_path / "a", noteevents=[(1, 900, 1, "Hers")]), home=home)
    other = OTHER | {"admissions": [(2, 900, "2110-01-01")], "diagnoses_icd": [(2, 900, "4019")]}
    report = load_mimic(write_mimic3(tmp_path / "b", **other), replace=True, home=home)
    assert report.removed["mimic3"].counts["Note"] == 1
    assert values(db, "MATCH (v:Visit) RETURN v.flags, COUNT { (:Note) }") == [
        (["notes-not-loaded"], 0)
    ]


def test_corrected_times_keep_the_tables_that_are_not_given(home, db, tmp_path):
    load_mimic(write_mimic3(tmp_path / "a", noteevents=[(1, 900, 1, "Hers")]), home=home)
    corrected = [(1, 900, "2101-01-20 08:01:00"), ROWS["admissions"][1]]
    report = load_mimic(write_mimic3(tmp_path / "b", admissions=corrected), replace=True, home=home)
    assert report.kept == ["notes"] and values(db, "MATCH (n:Note) RETURN n.text") == [("Hers",)]


def test_a_stay_that_has_grown_is_added_as_if_loaded_at_its_end(home, tmp_path):
    """Its notes have been numbered afresh, and its summary now has the time of the discharge."""
    summary, later = ("Summary", "Discharge summary", "2101-01-21"), ("Later", "Nursing")
    orders = [(1, 900, "a", "", "", f"2101-01-2{day}") for day in (1, 2, 3)]
    notes = [(1, 900, 1, *summary), (1, 900, 2, *later)]
    load_mimic(write_mimic3(tmp_path / "a", prescriptions=orders, noteevents=notes), home=home)
    whole = content(home)
    wipe(home)
    still_in = [ROWS["admissions"][0][:3]]
    early = {"admissions": still_in, "prescriptions": orders[:1], "noteevents": notes[:1]}
    load_mimic(write_mimic3(tmp_path / "b", **early), home=home)
    renumbered = [(1, 900, 7, *summary), notes[1]]
    grown = write_mimic3(tmp_path / "c", prescriptions=orders, noteevents=renumbered)
    load_mimic(grown, add=True, home=home)
    assert content(home) == whole


def test_an_empty_table_says_that_visits_lack_nothing(home, db, tmp_path):
    load_mimic(write_mimic3(tmp_path / "a", prescriptions=[(1, 900, "a")]), home=home)
    for tables, flags in [({}, ["orders-not-loaded"]), ({"prescriptions": []}, [])]:
        load_mimic(write_mimic3(tmp_path / "b", **OTHER, **tables), add=True, home=home)
        assert values(db, "MATCH (v:Visit {id: '200'}) RETURN v.flags") == [(flags,)]


def test_synthea_may_repeat_an_encounters_id_in_a_later_export(home, db, tmp_path):
    for people in ("p", "q", "pq"):
        (folder := tmp_path / people).mkdir()
        tables = {
            "patients": [(who,) for who in people],
            "encounters": [("e", "2015-01-01", "", who) for who in people],
            "conditions": [("", who, "e", ord(who)) for who in people],
        }
        load_synthea(write_tables(folder, **tables), add=True, home=home)
    found = "MATCH (p:Patient)-->(v:Visit)-->(c:Code) RETURN p.id, v.id, c.code ORDER BY p.id"
    assert values(db, found) == [("p", "e", "112"), ("q", "e~q", "113")]


def test_a_prediction_is_never_shown_as_another_patients(home, db, tmp_path):
    (tmp_path / "split.csv").write_text("patient,split\n1,test\n2,train\n")
    visits = [(2, 1, 1), (2, 2, 9), (1, 3, 1), (1, 4, 9)]
    load_mimic(write_visits(tmp_path / "a", visits), home=home)
    kgtool.export_graph("icd-atc", split=tmp_path / "split.csv", home=home)
    kgtool.train("diagnosis", model="frequency", home=home)
    state = (
        "MATCH (p:Prediction)-->(v:Visit) RETURN p.split, v.id, p.orphaned ORDER BY v.id, p.split"
    )
    kgtool.predict(1, home=home)
    load_mimic(write_visits(tmp_path / "b", [(1, 5, 20)]), add=True, home=home)
    kgtool.predict(home=home)
    assert values(db, state) == [("test", "4", None), ("test", "5", None), ("upcoming", "5", None)]
    load_mimic(write_visits(tmp_path / "c", [(3, 4, 9)]), replace=True, home=home)
    assert kgtool.publish(home=home).predictions == 0 and values(db, state) == [("test", "4", True)]

"""Typed edges, from a real Neo4j to a prediction on new codes and its explanation."""

import pandas as pd
import pytest

import kgtool
from kgtool.demo.run import ENCODER
from kgtool.export import typed_edges
from kgtool.runs.reloading import LoadedRun
from tests.exports import TINY
from tests.graphs import wipe

RELATIONS = """source,relation,target
ICD10CM:I50.9,maps_to,ICD9CM:428.0
ICD10CM:E11.9,maps_to,ICD9CM:250.00
ICD9CM:428.0,is_a,GROUP:heart
ICD9CM:401.9,is_a,GROUP:heart
ATC:C03CA01,may_treat,ICD9CM:428
ATC:C03CA01,may_treat,ICD9CM:999.9
"""
HUB = "".join(f"ICD9CM:401.9,occurs_with,OTHER:{n}\n" for n in range(typed_edges.MOST_TARGETS + 1))
LADDER = "".join(f"STEP{n}:a,is_a,STEP{n + 1}:a\n" for n in range(9))
KNOWN = ["ICD9CM:428.0", "ICD9CM:401.9", "ICD9CM:250.00"]
NEW = ["ICD10CM:I50.9", "ICD10CM:E11", "ICD9CM:428.1"]


def load(folder, home, name, codes_of):
    rows = [
        (patient, f"2012-0{month}-01 08:00", *key.split(":"))
        for patient, codes in codes_of.items()
        for month in (1, 2)
        for key in (*codes, "ATC:C03CA" if "428" in codes[0] else "ATC:A10BA")
    ]
    (folder / name).mkdir()
    events = pd.DataFrame(rows, columns=["patient", "time", "system", "code"])
    events.to_csv(folder / name / "events.csv", index=False)
    kgtool.load_tables(folder / name, name=name, home=home)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("typed")


@pytest.fixture(scope="module")
def home(server_home, folder):
    wipe(server_home)
    (folder / "edges.csv").write_text(f"{RELATIONS}{HUB}{LADDER}ICD9CM:250.00,is_a,STEP0:a")
    kgtool.load_relations(folder / "edges.csv", home=server_home)
    patients = {f"t{n}": [KNOWN[n % 3]] for n in range(12)} | {"held-out": NEW}
    load(folder, server_home, "ward", patients)
    return server_home


def export(folder, home, *, with_test):
    rows = [f"t{n},train" for n in range(12)] + ["held-out,test"] * with_test
    (folder / "split.csv").write_text("\n".join(["patient,split", *rows]))
    return kgtool.export_graph(split=folder / "split.csv", encoder=ENCODER, home=home)


def test_edges_keep_their_type_and_direction_and_the_rest_are_counted(folder, home):
    found = export(folder, home, with_test=True)
    relations = found.graph.relations
    edges = set(relations[["source", "relation", "target", "known"]].itertuples(index=False))
    assert edges >= {
        ("ATC:C03CA", "may_treat", "ICD9CM:428", True),
        ("ICD9CM:428.0", "is_a", "GROUP:heart", True),
        ("ICD10CM:I50.9", "maps_to", "ICD9CM:428.0", False),
        ("ICD10CM:E11.9", "child_of", "ICD10CM:E11", False),
        ("ICD10CM:E11.9", "maps_to", "ICD9CM:250.00", False),
    }
    assert relations["ingredient"].dropna().tolist() == ["C03CA01"]
    left_out = found.manifest["relations"]["left_out"]
    assert left_out.pop(typed_edges.TOO_HIGH) >= 1 and "STEP9:a" not in set(relations["target"])
    assert left_out == {typed_edges.OF_A_HUB: 101, typed_edges.LOOSE: 1}
    assert f"101 more are left out, as {typed_edges.OF_A_HUB}" in str(found)


def test_a_test_patient_changes_no_known_edge_and_scores_as_a_new_one_does(folder, home):
    exports = [export(folder, home, with_test=each) for each in (True, False)]
    with_test, without = (each.graph.relations for each in exports)
    pd.testing.assert_frame_equal(with_test[with_test["known"]], without)
    runs = [kgtool.train("medication", export=e.path, config=TINY, home=home) for e in exports]
    stored = runs[0].predictions.query("split == 'test'")
    scored = kgtool.evaluate(runs[1].path, home=home).predictions
    assert len(stored) == 2 and scored["label"].tolist() == stored["label"].tolist()
    assert scored["score"].tolist() == pytest.approx(stored["score"].tolist(), abs=1e-6)
    assert LoadedRun(runs[1], home).model("medication").predictor.estimator.label_path


def test_an_explanation_shows_the_relations_that_a_new_code_came_through(folder, home):
    found = export(folder, home, with_test=False)
    run = kgtool.train("medication", export=found.path, config=TINY, home=home)
    explainer = kgtool.Explainer(run.path, home=home)
    page = folder / "patient.html"
    explanation = explainer.patient("held-out", label="C03CA", size=20, html=page)
    routes = {
        driver.key: [[(s.source, s.relation, s.target) for s in r.steps] for r in driver.routes]
        for driver in explanation.drivers
        if driver.new
    }
    treats = ("ATC:C03CA", "may treat (by C03CA01)", "ICD9CM:428")
    assert routes["ICD10CM:I50.9"] == [
        [("ICD10CM:I50.9", "maps to", "ICD9CM:428.0")],
        [("ICD9CM:428.0", "child of", "ICD9CM:428"), treats],
    ]
    assert routes["ICD10CM:E11"] == [
        [
            ("ICD10CM:E11.9", "child of", "ICD10CM:E11"),
            ("ICD10CM:E11.9", "maps to", "ICD9CM:250.00"),
        ]
    ]
    assert routes["ICD9CM:428.1"][-1] == [("ICD9CM:428.1", "child of", "ICD9CM:428"), treats]
    assert "—maps to→ ICD9CM:428.0" in str(explanation) and "—maps to→" in page.read_text("utf-8")
    drawn = """MATCH (a:Evidence {explanation: $id})-[:TIES {name: 'maps to'}]->(b)-[:ABOUT]->(real)
        RETURN a.key AS source, real.code AS target ORDER BY source"""
    assert kgtool.query(drawn, {"id": explanation.id}, home=home) == [
        {"source": "ICD10CM:E11.9", "target": "250.00"},
        {"source": "ICD10CM:I50.9", "target": "428.0"},
    ]
    ties = explainer.concept("428.0", threshold=0).edges
    assert explainer.concept("ICD9CM:428", threshold=0).edges == ties
    assert ("ICD9CM:428.0", "is a", "GROUP:heart") in {
        (t.source, t.relation, t.target) for t in ties
    }

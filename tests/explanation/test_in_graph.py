"""Predicting, explaining and reporting on one generated graph in a real Neo4j."""

import html
import json
import re
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import kgtool
from kgtool.cli import main
from kgtool.demo.generate import write_mimic, write_umls
from kgtool.demo.run import ENCODER
from tests.browser import chromium, draw
from tests.exports import TINY, TINY_BACKBONE
from tests.graphs import wipe
from tests.problems import tiny

ODD = "<img src=x onerror=alert(1)>'}) DELETE n //"


@pytest.fixture(scope="module")
def home(server_home, tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    wipe(server_home)
    kgtool.load_umls(write_umls(folder / "umls"), home=server_home)
    kgtool.load_mimic(write_mimic(folder / "mimic", patients=240), home=server_home)
    kgtool.extract(home=server_home)
    odd = """MATCH (c:Concept) SET c.name = c.name + $odd WITH count(*) AS _
    MATCH (n:Note) SET n.text = n.text + $odd, n.category = $odd"""
    kgtool.query(odd, {"odd": ODD}, home=server_home)
    return server_home


@pytest.fixture(scope="module")
def run(home):
    kgtool.export_graph(encoder=ENCODER, home=home)
    return kgtool.train(config=TINY, home=home)


@pytest.fixture(scope="module")
def with_backbone(home, run):
    export = run.manifest["export"]["path"]
    tasks = ["diagnosis", "heart-failure", "readmission"]
    return kgtool.train(tasks, config=TINY_BACKBONE, export=export, publish=False, home=home)


def command(home, *words):
    result = CliRunner().invoke(
        main, [*map(str, words), "--home", str(home.root), "--json"], catch_exceptions=False
    )
    return json.loads(result.stdout) if result.exit_code == 0 else result.stderr


def a_test_patient(run):
    return run.predictions.query("task == 'diagnosis' and split == 'test'")["patient"].iloc[0]


@pytest.mark.parametrize("graph", ["umls", "icd-atc-co"])
def test_patients_that_an_export_lacks_score_as_if_it_had_held_them_out(home, tmp_path, graph):
    """Six patients train, so that the others bring many codes and concepts never seen before."""
    ids = [
        row["id"]
        for row in kgtool.query(
            "MATCH (p:Patient) WHERE COUNT { (p)--() } > 2 RETURN p.id AS id ORDER BY id", home=home
        )
    ]
    runs = []
    for held_out in ([], ids[6:20]):
        rows = [f"{id_},train" for id_ in ids[:6]] + [f"{id_},test" for id_ in held_out]
        (tmp_path / "split.csv").write_text("\n".join(["patient,split", *rows]))
        export = kgtool.export_graph(
            graph, split=tmp_path / "split.csv", encoder=ENCODER, home=home
        )
        runs.append(
            kgtool.train(
                ["medication", "diagnosis", "readmission"], config=TINY, publish=False, home=home
            )
        )
    assert export.manifest["splits"]["test"]["unseen"] > 0.2
    scores = kgtool.predict(run=runs[0].path, home=home).scores
    both = runs[1].predictions.merge(scores.query("split == 'new'"), on=["task", "visit", "label"])
    assert len(both) == len(runs[1].predictions) > 100
    np.testing.assert_allclose(both["score_x"], both["score_y"], atol=1e-5)
    assert scores["patient"].nunique() > 100 and set(
        scores.query("split == 'upcoming'")["task"]
    ) == {"diagnosis"}

    kgtool.predict(ids[7], run=runs[0].path, home=home)  # again, which must not add to them
    stored = "MATCH (:Run {id: $id})-[:MADE]->(p)-[:FOR]->(:Visit) RETURN count(p) AS count"
    assert kgtool.query(stored, {"id": runs[0].manifest["id"]}, home=home) == [
        {"count": len(scores.groupby(["task", "visit", "split"]))}
    ]
    found = kgtool.Explainer(runs[0].path, home=home).patient(ids[7], task="readmission")
    assert found.score == pytest.approx(
        scores.query("task == 'readmission' and visit == @found.visit")["score"].item(), abs=1e-5
    )


def test_a_patients_explanation_matches_the_run_and_quotes_the_notes(home, with_backbone, tmp_path):
    run = with_backbone
    patient, page = a_test_patient(run), tmp_path / "patient.html"
    found = command(
        home,
        "explain",
        "patient",
        patient,
        "--run",
        run.path,
        "--task",
        "heart-failure",
        "--size",
        60,
        "--html",
        page,
    )
    predicted = run.predictions.query("task == 'heart-failure' and patient == @patient").iloc[-1]
    assert (found["visit"], found["score"]) == (
        predicted["visit"],
        pytest.approx(predicted["score"], abs=1e-5),
    )
    assert found["visit"] not in found["visits"] and all(found["attention"].values())
    quoted = [driver for driver in found["drivers"] if driver["kind"] == "note concept"]
    assert {driver["negated"] for driver in quoted} == {False, True}
    for driver in quoted:
        passage = driver["passage"]
        (note,) = kgtool.query(
            "MATCH (:Visit {id: $visit})-->(n:Note {id: $note}) RETURN n.text AS text",
            {"visit": driver["visit"], "note": passage["note"]},
            home=home,
        )
        assert passage["before"] + passage["words"] + passage["after"] in note["text"].replace(
            "\n", " "
        )
        assert bool(passage["cue"]) == driver["negated"]
    stored = """MATCH (x:Explanation {id: $id})
    RETURN x.effect AS effect, x.random_effect AS random_effect, x.removed AS removed"""
    assert kgtool.query(stored, {"id": found["id"]}, home=home) == [found["faithfulness"]]
    assert "<mark>" in page.read_text() and "<img" not in page.read_text()


def test_an_upcoming_visit_is_explained_by_all_earlier_ones(home, run):
    patient = a_test_patient(run)
    upcoming = kgtool.Explainer(run.path, home=home).patient(
        patient, task="diagnosis", visit="upcoming", label="428.0"
    )
    last = run.predictions.query("task == 'diagnosis' and patient == @patient")["visit"].iloc[-1]
    assert last in upcoming.visits and "failure" in upcoming.label


def test_mistakes_are_named(home, run):
    for words, message in {
        ("explain", "patient", "nobody"): "has no patient nobody",
        ("explain", "patient", a_test_patient(run), "--visit", "1"): "--visit takes",
        (
            "explain",
            "patient",
            a_test_patient(run),
            "--label",
            "X",
        ): "not one of this task's labels",
        ("explain", "concept", "C9999999"): "no concept C9999999",
        ("explain", "concept", "zzz"): "graph has no concept zzz",
        ("explain", "concept", "428.0", "--size", 101): "size must be from 1 to 100",
        ("predict",): "holds every loaded patient",
    }.items():
        assert message in command(home, *words, "--run", run.path)


def test_a_note_concept_is_explained_by_its_neighbours(home, run):
    graph = kgtool.open_export(run.manifest["export"]["path"], home=home).graph
    senders, receivers = next(iter(graph.edges.values())).edge_index
    of_notes = ~np.isin(receivers, graph.codes["node"]) & np.isin(senders, graph.codes["node"])
    key = graph.nodes["key"][receivers[of_notes][0]]
    found = kgtool.Explainer(run.path, home=home).concept(key, threshold=0)
    assert found.edges and all(key in (edge.source, edge.target) for edge in found.edges)
    assert found.faithfulness.effect == pytest.approx(1)


def test_browser_draws_exactly_the_explanation_and_keeps_names_as_text(home, with_backbone):
    explainer = kgtool.Explainer(with_backbone.path, home=home)
    found = explainer.concept("Congestive heart failure, UNSPECIFIED", size=6)
    assert explainer.concept(found.concept, size=6) == found and len(found.edges) == 6
    ends = {"a": found.edges[0].source, "b": found.edges[-1].target}
    kgtool.query(
        "MATCH (a:Concept {cui: $a}), (b:Concept {cui: $b}) CREATE (a)-[:NOT_EXPLAINED]->(b)",
        ends,
        home=home,
    )
    about = "MATCH (e:Evidence {explanation: $id})-[:ABOUT]->(c:Concept) RETURN c.cui AS cui"
    concepts = {key for edge in found.edges for key in (edge.source, edge.target)}
    assert {row["cui"] for row in kgtool.query(about, {"id": found.id}, home=home)} == concepts
    with chromium() as (page, _):
        draw(page, found.link.url, home)
        page.wait_for_timeout(1500)  # for Browser's own search for more edges
        assert page.locator("svg g.node").count() == len(concepts) + 1
        assert page.locator("svg g.relationship").count() == len(found.edges) + 1
        assert "<img" in "".join(page.locator("svg g.node").all_text_contents())
        assert page.locator("img[src=x]").count() == 0


def test_the_guides_queries_find_concepts_and_their_neighbours(home, run):
    kgtool.Explainer(run.path, home=home).patient(a_test_patient(run))
    kgtool.query("CALL db.awaitIndexes(120)", home=home)
    guide = (Path(kgtool.__file__).parent / "database" / "guide.html").read_text()
    queries = [
        html.unescape(text) for text in re.findall(r'runnable">(.*?)</pre>', guide, re.DOTALL)
    ]
    *_, named, similar = results = [kgtool.query(query, home=home) for query in queries]
    assert len(results) == 6 and all(results)
    assert "heart failure" in named[0]["name"].lower()
    assert similar[0]["similar.name"] == similar[0]["start.name"] and len(similar) == 10


def test_reports_are_self_contained_and_hold_no_patients_data(home, with_backbone):
    run = with_backbone
    path = Path(command(home, "report", run.path)["path"])
    comparison = kgtool.compare(
        ["frequency", "mlp"],
        tasks="readmission",
        horizons=[15, 90],
        seeds=1,
        config=tiny("mlp"),
        exports=[run.manifest["export"]["path"]],
        home=home,
    )
    with chromium() as (page, answered):
        errors = []
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", errors.append)
        page.goto(kgtool.write_report(comparison.path, home=home).path.as_uri())
        assert "Readmission by horizon" in page.locator("figcaption").all_text_contents()
        page.goto(path.as_uri())
        captions, text = (
            set(page.locator("figcaption").all_text_contents()),
            page.inner_text("body"),
        )
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert not errors and all(url.startswith(("file:", "data:")) for url in answered)
    assert {
        "Pretraining",
        "ROC",
        "Calibration",
        "Readmission by horizon",
        "Attention entropy",
        "Attention by note category",
        "Decay as tokens are removed",
    } <= captions
    assert "known disease" in text and "female" in text
    assert not set(run.predictions[["patient", "visit"]].stack()) & set(
        re.findall(r"\b\d+\b", text)
    )
    only = "MATCH (r:Run {model: 'mlp'}) RETURN r.state AS state, COUNT { (r)-[:MADE]->() } AS made"
    assert kgtool.query(only, home=home) == [{"state": "metrics only", "made": 0}] * 2


def test_removing_a_run_leaves_the_graph_as_it_was(home, run):
    sizes = "RETURN COUNT { MATCH (n) } AS nodes, COUNT { MATCH ()-->() } AS edges"
    before = [kgtool.query(query, home=home) for query in (sizes, "SHOW INDEXES YIELD name")]
    other = kgtool.train(
        "readmission", seed=1, config=TINY, export=run.manifest["export"]["path"], home=home
    )
    kgtool.Explainer(other.path, home=home).patient(a_test_patient(run))
    id_ = other.manifest["id"]
    assert {row["id"]: row["in_graph"] for row in command(home, "runs", "list")}[id_] == "done"
    assert {row["id"]: row["in_graph"] for row in command(home, "runs", "remove", id_)}[id_] is None
    assert [
        kgtool.query(query, home=home) for query in (sizes, "SHOW INDEXES YIELD name")
    ] == before
    assert other.path.exists() and id_ not in str(command(home, "runs", "remove", id_, "--files"))
    assert not other.path.exists()

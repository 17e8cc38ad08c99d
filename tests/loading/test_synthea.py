"""From Synthea's files to an export, in a real Neo4j."""

import numpy as np
import pandas as pd

from kgtool import export_graph, load_umls, query
from kgtool.data.samples import samples_of
from kgtool.demo.generate import write_synthea
from kgtool.demo.run import ENCODER
from kgtool.loading import load_synthea
from tests.files import atom, small_release
from tests.loaders.test_synthea import export as write_tables
from tests.problems import problem_of

MEANS = "MATCH (c:Code)-[:MEANS {load: 'link'}]->(m) RETURN c.code AS code, m.cui AS cui"


def test_reasons_and_meanings_reach_every_graph(home, kgtool, tmp_path):
    folder = write_synthea(tmp_path / "synthea", patients=20)
    atoms = [
        atom("C10", "Essential hypertension", "SNOMEDCT_US", "59621000"),
        atom("C11", "High blood pressure", "SNOMEDCT_US", "59621000", "SY"),
        atom("C12", "Amlodipine tablet", "RXNORM", "308136", "SCD"),
    ]
    assert "Loaded synthea" in kgtool("load", "synthea", folder).stdout
    load_umls(small_release(tmp_path / "umls", extra=atoms), home=home)
    assert load_synthea(folder, home=home).method == "unchanged"
    meanings = {row["code"]: row["cui"] for row in query(MEANS, home=home)}
    assert meanings == {"59621000": "C10", "308136": "C12"}

    orders = pd.read_csv(folder / "medications.csv", dtype=str)
    expected = {
        (visit, f"RXNORM:{drug}", f"SNOMEDCT:{reason}")
        for visit, drug, reason in orders[["ENCOUNTER", "CODE", "REASONCODE"]].to_numpy()
    }
    for graph in ("icd-atc", "icd-atc-co", "umls"):
        export = export_graph(graph, encoder=ENCODER, home=home)
        assert expected == {
            (row["visit"], drug, reason)
            for row in export.visits.to_pylist()
            for drug, reasons in zip(row["drugs"], row["drug_reasons"], strict=True)
            for reason in reasons
            if reason in row["diagnoses"]
        }
    assert {"C10", "C12", "SNOMEDCT:SNOMEDCT", "RXNORM:RXNORM"} < set(export.graph.nodes["key"])
    assert "cohort is empty" in kgtool("export", "--graph", "icd-atc", "--cohort", "cgl").stderr

    load_umls(small_release(tmp_path / "umls", extra=atoms[1:2]), replace=True, home=home)
    assert query(MEANS, home=home) == [{"code": "59621000", "cui": "C11"}]


def test_medication_is_not_shown_a_diagnosis_that_only_its_drug_names(home, tmp_path):
    orders = [
        ("", "p", "a", 7, "Drug", 100, "Only a reason"),
        ("", "p", "a", 8, "Drug", 222, "Both"),
    ]
    conditions = [("", "p", "a", 222, "Both"), ("", "p", "b", 111, "Old")]
    files = write_tables(tmp_path, medications=orders, conditions=conditions)
    (tmp_path / "split.csv").write_text("patient,split\np,train")
    load_synthea(files, home=home)
    export = export_graph("icd-atc", split=tmp_path / "split.csv", home=home)
    problem = problem_of(export, "mmugl-paper", "medication")
    inputs = problem.inputs
    samples = samples_of(inputs, problem.question.timing, problem.labels.truth, np.array([1]))
    batch = samples.batch(np.arange(1))
    shown = batch.visits.diagnoses.index[batch.visits.diagnoses.owner == batch.current]
    assert [inputs.vocabulary.keys[code] for code in shown] == ["SNOMEDCT:222"]
    assert inputs.views(np.array([1]))[0, 1] == 2  # as history, it has both

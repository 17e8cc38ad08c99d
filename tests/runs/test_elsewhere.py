"""A run at a site that has never had its export or its training patients. The data is generated."""

import shutil

import numpy as np
import pandas as pd
import pytest

import kgtool
from kgtool.demo.generate import write_mimic, write_umls
from kgtool.demo.run import ENCODER
from tests.graphs import wipe
from tests.problems import tiny

TASKS = ["medication", "readmission"]
CASES = [
    ("umls", "mmugl"),
    ("icd-atc-co", "mmugl"),
    ("icd-atc", "boosted-trees"),
    ("icd-atc", "mime"),
]


def some_patients(source, folder, ids):
    folder.mkdir()
    for file in source.iterdir():
        rows = pd.read_csv(file, dtype=str, keep_default_na=False)
        own = rows[rows["SUBJECT_ID"].isin(ids)] if "SUBJECT_ID" in rows else rows
        own.to_csv(folder / file.name, index=False)
    return folder


@pytest.fixture(scope="module")
def sites(server_home, tmp_path_factory):
    """Each case's travelling folder, and its scores of the second site's patients when held out.

    Ten patients train, so that the others bring many codes and concepts never seen before.
    """
    folder = tmp_path_factory.mktemp("sites")
    umls = write_umls(folder / "umls")
    mimic = write_mimic(folder / "mimic", patients=60)
    stays = pd.read_csv(next(mimic.glob("ADMISSIONS*")), dtype=str)["SUBJECT_ID"].value_counts()
    ids = sorted(stays.index[stays > 1])
    splits = {id_: "train" if number < 10 else "test" for number, id_ in enumerate(ids)}

    def load(patients):
        wipe(server_home)
        kgtool.load_umls(umls, home=server_home)
        kgtool.load_mimic(patients, home=server_home)
        kgtool.extract(home=server_home)

    def train(graph, model, patients):
        pd.Series(splits)[patients].to_csv(
            folder / "split.csv", index_label="patient", header=["split"]
        )
        kgtool.export_graph(graph, split=folder / "split.csv", encoder=ENCODER, home=server_home)
        return kgtool.train(TASKS, model=model, config=tiny(model), publish=False, home=server_home)

    load(mimic)
    found = {}
    for case in CASES:
        private = shutil.ignore_patterns("predictions.parquet", "*.scores.safetensors")
        copy = shutil.copytree(train(*case, ids[:10]).path, folder / "-".join(case), ignore=private)
        found[case] = copy, train(*case, ids).predictions
    load(some_patients(mimic, folder / "new", ids[10:]))
    return found


@pytest.mark.parametrize("case", CASES)
def test_new_patients_score_and_are_explained_as_if_held_out_at_home(server_home, sites, case):
    run, expected = sites[case]
    predicted = kgtool.predict(run=run, home=server_home)
    both = expected.merge(predicted.scores.query("split == 'new'"), on=["task", "visit", "label"])
    assert len(both) == len(expected) > 100 and "export is not here" in str(predicted)
    assert both["score_x"].nunique() > 20
    np.testing.assert_allclose(both["score_x"], both["score_y"], atol=1e-5)

    last = expected.query("task == 'readmission'").iloc[-1]
    explainer = kgtool.Explainer(run, home=server_home)
    found = explainer.patient(last["patient"], task="readmission", visit=last["visit"])
    assert found.score == pytest.approx(last["score"], abs=1e-5)
    assert list(found.features) == ["age", "sex"]


def test_it_holds_no_patients_id_and_serves_the_other_commands(server_home, sites):
    run, _ = sites[CASES[0]]
    tables = (
        pd.read_parquet(file).to_csv() for file in run.glob("*.parquet") if "vec" not in file.name
    )
    text = " ".join([*tables, *(file.read_text() for file in run.glob("*.json"))])
    assert not any(
        f'"{id_}"' in text or f",{id_}," in text for id_ in map(str, range(50_000, 50_060))
    )
    assert kgtool.Explainer(run, home=server_home).concept("428.0").edges
    assert (
        "need the run&#39;s export" in kgtool.write_report(run, home=server_home).path.read_text()
    )
    assert kgtool.publish(run, home=server_home).predictions == 0


def test_it_is_refused_where_an_input_that_it_reads_was_never_loaded(server_home, sites):
    kgtool.query("MATCH ()-[edge:UNDERWENT]->() DELETE edge", home=server_home)
    with pytest.raises(kgtool.KgtoolError, match="reads procedures, and mimic3 is loaded without"):
        kgtool.predict(run=sites[CASES[0]][0], home=server_home)
    assert kgtool.predict(run=sites["icd-atc", "mime"][0], home=server_home).patients

"""A user's own question on two hospitals in a real Neo4j: one codes in ICD-9, one in ICD-10."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import kgtool
from kgtool.demo.run import ENCODER
from kgtool.errors import KgtoolError
from tests.graphs import wipe
from tests.problems import tiny
from tests.test_whole_path import command

TENTH = {"584.9": "N17.9", "250.00": "E11.9", "428.0": "I50.9", "401.9": "I10", "486": "J18.9"}
QUERY = """MATCH (patient)-[:HAD_VISIT]->(visit:Visit)-[:DIAGNOSED]->(code)
WHERE code.code IN ['250.00', 'E11.9'] RETURN patient, min(visit.discharged) AS entry"""
COLUMNS = ["task", "patient", "visit", "prediction_time", "label"]


def hospital(seed, first, count, recode=False):
    rng = np.random.default_rng(seed)
    visits, events, labels = [], [], []
    for patient in range(first, first + count):
        time = pd.Timestamp("2012-01-01 08:17") + pd.Timedelta(minutes=int(rng.integers(10**6)))
        for number in range(3):
            time += pd.Timedelta(days=int(rng.integers(5, 60)))
            own = {"patient": patient, "visit": f"{patient}-{number}"}
            end = time + pd.Timedelta(days=int(rng.integers(2, 5)))
            visits.append(own | {"admitted": time, "discharged": end, "site": f"s{patient % 4}"})
            for code in rng.choice(list(TENTH), 2, replace=False):
                system, code = ("ICD10CM", TENTH[code]) if recode else ("ICD9CM", code)
                events.append(own | {"time": end, "system": system, "code": code})
            events.append(
                own | {"time": time, "system": "ATC", "code": f"C0{rng.integers(3, 6)}AA"}
            )
        for days in (1, 2):
            labels.append(
                (patient, visits[-2]["admitted"] + pd.Timedelta(days=days), rng.integers(2))
            )
    labels = pd.DataFrame(labels, columns=["patient", "prediction_time", "label"])
    return pd.DataFrame(visits), pd.DataFrame(events), labels


def load(folder, home, name, visits, events, labels):
    (folder / name).mkdir()
    visits.to_csv(folder / name / "visits.csv", index=False)
    events.to_csv(folder / name / "events.csv", index=False)
    labels.to_csv(folder / f"{name}.csv", index=False)
    kgtool.load_tables(folder / name, name=name, home=home)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("hospitals")


@pytest.fixture(scope="module")
def home(server_home, folder):
    wipe(server_home)
    rows = [f"ICD10CM:{tenth},maps_to,ICD9CM:{ninth}" for ninth, tenth in list(TENTH.items())[:4]]
    rows += ["ICD10CM:I10,maps_to,ICD9CM:401.0", "ICD9CM:584.9,is_a,PHECODE:585.3"]
    (folder / "mappings.csv").write_text("\n".join(["source,relation,target", *rows]))
    (folder / "aki.toml").write_text('codes = ["ICD9CM:584"]\nhorizon_days = 60')
    (folder / "diabetes.cypher").write_text(QUERY)
    load(folder, server_home, "here", *hospital(0, 1, 150))
    load(folder, server_home, "there", *hospital(1, 1001, 60, recode=True))
    kgtool.load_relations(folder / "mappings.csv", home=server_home)
    return server_home


@pytest.fixture(scope="module")
def run(home, folder):
    export = kgtool.export_graph(dataset="here", encoder=ENCODER, home=home)
    tasks = ["diagnosis", "medication", "length-of-stay", folder / "aki.toml", folder / "here.csv"]
    return kgtool.train(tasks, export=export.path, config=tiny("mmugl"), home=home)


def scores(result):
    return result.predictions.query("split == 'test'").set_index(COLUMNS)["score"].sort_index()


def test_its_own_test_patients_give_its_own_scores(run, home):
    own = kgtool.evaluate(run.path, home=home)
    pd.testing.assert_series_equal(scores(own), scores(run), atol=1e-6)
    expected = run.metrics.query("split == 'test' and task != 'pretraining'").reset_index(drop=True)
    pd.testing.assert_frame_equal(
        own.metrics, expected[own.metrics.columns], check_dtype=False, atol=1e-5
    )


def test_another_code_system_is_matched_through_the_graph(run, home, folder):
    before = {file: file.read_bytes() for file in run.path.glob("*.safetensors")}
    printed = command(home, "evaluate", run.path, "--dataset", "there", "--json").stdout
    found = kgtool.open_evaluation(json.loads(printed)["path"])
    assert all(file.read_bytes() == content for file, content in before.items())
    about = found.manifest
    assert about["coverage"][0]["codes"] == {"known": 0, "reached": 4, "unplaced": 1}
    assert "label file" in about["skipped"]["here"] and "overlap" not in str(found)
    assert [code["key"] for code in about["tasks"]["aki"]["taken"]] == [
        "ICD10CM:N17.9",
        "ICD9CM:584.9",
    ]
    true = found.predictions.query("task == 'diagnosis' and truth")
    events = pd.read_csv(folder / "there" / "events.csv", dtype=str)
    events = events[
        events["code"].isin(list(TENTH.values())[:4]) & ~events["visit"].str.endswith("-0")
    ]
    ninth = events["code"].map({tenth: f"ICD9CM:{ninth}" for ninth, tenth in TENTH.items()})
    assert set(zip(true["visit"], true["label"], strict=True)) == set(
        zip(events["visit"], ninth, strict=True)
    )
    assert "Evaluation on there" in kgtool.write_report(found.path, home=home).path.read_text()

    predicted = kgtool.predict("1001", run=run.path, tasks="diagnosis", dataset="there", home=home)
    both = predicted.scores.query("split == 'new'").merge(found.predictions, on=COLUMNS)
    assert len(both) == 10
    np.testing.assert_allclose(both["score_x"], both["score_y"], atol=1e-6)
    explained = kgtool.Explainer(run.path, home=home).patient("1001", task="aki", dataset="there")
    assert any(driver.key.startswith("ICD10CM") for driver in explained.drivers)


def test_neither_the_future_nor_other_patients_change_an_evaluated_score(run, home, folder):
    visits, events, labels = hospital(1, 1001, 60, recode=True)
    events.loc[events["visit"].str.endswith("-2"), ["system", "code"]] = "ICD10CM", "A41.9"
    others = hospital(2, 5001, 20)
    tables = [
        pd.concat([own[own["patient"] < 1031], more])
        for own, more in zip((visits, events, labels), others, strict=True)
    ]
    load(folder, home, "changed", *tables)
    before, after = (
        scores(
            kgtool.evaluate(
                run.path, dataset=name, tasks=["aki", folder / f"{name}.csv"], home=home
            )
        )
        for name in ("there", "changed")
    )
    both = pd.concat([before, after], axis=1, keys=["before", "after"], join="inner")
    is_last = both.index.get_level_values("visit").str.endswith("-2")
    assert len(both[~is_last]) > 100 and not np.allclose(*both[is_last].T.to_numpy())
    np.testing.assert_allclose(*both[~is_last].T.to_numpy(), atol=1e-6)


def test_patients_who_trained_are_left_out_or_warned_of(run, home, folder):
    tables = hospital(0, 1, 150)
    renumbered = [
        t.assign(patient=t["patient"].mask(t["patient"] > 140, t["patient"] + 9000)) for t in tables
    ]
    load(folder, home, "copy", *renumbered)
    found = kgtool.evaluate(run.path, dataset="copy", tasks="aki", home=home)
    splits = kgtool.open_export(run.manifest["export"]["path"]).visits.to_pandas()
    trained = splits.query("split != 'test'")["patient"].astype(int).drop_duplicates()
    assert f"{sum(trained <= 140)} patients overlap" in str(found)
    assert f"Patients may overlap: {sum(trained > 140)} have a stay" in str(found)
    assert set(found.predictions["patient"].astype(int)).isdisjoint(trained)


def test_a_label_files_task_is_published_predicted_and_explained(run, home, folder, tmp_path):
    stored = run.predictions.query("task == 'here' and split == 'test'")
    patient = stored["patient"].iloc[0]
    own = stored[stored["patient"] == patient]
    query = """MATCH (p:Prediction {run: $run, task: 'here', patient: $patient})
        RETURN p.scores[0] AS score ORDER BY p.time"""

    def published():
        rows = kgtool.query(query, {"run": run.manifest["id"], "patient": patient}, home=home)
        return [row["score"] for row in rows]

    assert published() == pytest.approx(own["score"].tolist()) and len(own) == 2
    predicted = kgtool.predict(patient, run=run.path, tasks="here", home=home).scores
    assert predicted["visit"].tolist() == [f"{patient}-{number}" for number in (1, 1, 2)]
    assert published() == pytest.approx([*own["score"], predicted["score"][2]], abs=1e-6)

    explainer = kgtool.Explainer(run.path, home=home)
    time = own["prediction_time"].iloc[0]
    assert explainer.patient(patient, task="here", time=time).score == pytest.approx(
        own["score"].iloc[0]
    )
    with pytest.raises(KgtoolError, match="before the patient's first record"):
        explainer.patient(patient, task="here", time="1999-01-01")

    shutil.copytree(run.path, tmp_path / "run", ignore=shutil.ignore_patterns("*.labels.parquet"))
    (tmp_path / "times.csv").write_text(f"patient,prediction_time\n{patient},{time}\nnobody,{time}")
    asked = kgtool.predict(run=tmp_path / "run", tasks=tmp_path / "times.csv", home=home)
    assert asked.scores["score"].tolist() == pytest.approx([own["score"].iloc[0]])
    assert "unknown patient 1" in str(asked)


def test_an_outcome_may_be_a_code_that_the_model_does_not_read(run, home, folder):
    visits, events, labels = hospital(3, 7001, 40)
    events.loc[events["code"] == "486", ["system", "code"]] = "ICD9PROC", "39.95"
    load(folder, home, "treated", visits, events, labels)
    kgtool.export_graph("icd-atc", dataset="treated", home=home)
    (folder / "dialysis.toml").write_text('codes = ["ICD9PROC:39.95"]')
    trained = kgtool.train(folder / "dialysis.toml", model="frequency", publish=False, home=home)
    truth = trained.predictions.query("split == 'test'")["truth"].tolist()
    assert any(truth) and kgtool.evaluate(home=home).predictions["truth"].tolist() == truth


def test_a_query_is_the_cohort_in_training_and_elsewhere(run, home, folder):
    options = {"dataset": "here", "patients": folder / "diabetes.cypher", "split": "time"}
    export = kgtool.export_graph("icd-atc", **options, home=home)
    (folder / "group.toml").write_text('codes = ["PHECODE:585.3"]\nhorizon_days = 60')
    trained = kgtool.train(folder / "group.toml", model="frequency", publish=False, home=home)
    record = trained.manifest["tasks"]["group"]
    assert [code["key"] for code in record["taken"]] == ["ICD9CM:584.9"]
    events = pd.read_csv(folder / "here" / "events.csv", dtype=str).query("code == '250.00'")
    first = events.groupby("patient")["visit"].min().str[-1].astype(int)
    assert set(export.visits["patient"].to_pylist()) == set(first.index)
    assert record["left_out"]["before the entry into the cohort"] == first.sum()
    assert record["left_out"]["after the split's date"] > 0
    there = pd.read_csv(folder / "there" / "events.csv").query("code == 'E11.9'")["patient"]
    assert kgtool.evaluate(dataset="there", home=home).manifest["patients"] == there.nunique()
    with pytest.raises(KgtoolError, match="Folds would undo the split"):
        kgtool.compare(["frequency"], folds=2, home=home)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("MATCH (p:Patient) SET p.spoilt = true RETURN p", "failed. Neo4j: Writing in read"),
        ("MATCH (v:Visit) RETURN v", "must return Patient nodes or their ids"),
        ("MATCH (p:Patient {dataset: 'there'}) RETURN p", "returns no patient of here"),
        ("MATCH (p:Patient) RETURN p, 3 AS entry", "entry must be a time"),
    ],
)
def test_a_query_that_is_no_cohort_is_refused(home, tmp_path, query, message):
    (tmp_path / "q.cypher").write_text(query)
    with pytest.raises(KgtoolError, match=message):
        kgtool.export_graph("icd-atc", dataset="here", patients=tmp_path / "q.cypher", home=home)


@pytest.mark.parametrize("split", [None, "site"])
def test_folds_test_every_patient_once(home, folder, split):
    (folder / "list.csv").write_text("code,label\n5849,kidney\n4280,heart\n4019,heart\n")
    kgtool.export_graph(
        "icd-atc", dataset="here", split=split, labels=folder / "list.csv", home=home
    )
    options = {"tasks": [folder / "aki.toml", "diagnosis"], "folds": 3, "publish": False}
    before = {each.id for each in kgtool.list_runs(home)}
    table = kgtool.compare(["frequency", "boosted-trees"], **options, home=home)
    runs = [
        kgtool.open_run(each.id, home=home)
        for each in kgtool.list_runs(home)
        if each.id not in before
    ]
    own = [each for each in runs if each.manifest["model"] != "frequency"]
    tested = pd.concat(each.predictions.assign(fold=each.path) for each in own).query(
        "split == 'test'"
    )
    assert set(tested.query("task == 'diagnosis'")["label"]) == {"heart", "kidney"}
    aki = tested.query("task == 'aki'")
    visits = pd.read_csv(folder / "here" / "visits.csv", parse_dates=["admitted", "discharged"])
    followed = visits["discharged"] + pd.Timedelta(days=60) <= visits["admitted"].max().ceil("D")
    assert sorted(aki["visit"]) == sorted(visits["visit"][followed]) and 400 < len(aki) < 450
    sites = aki.groupby(aki["patient"].astype(int) % 4)["fold"].nunique()
    assert set(sites) == ({1} if split else {3})
    rows = {(row.model, row.metric): row for row in table if row.task == "aki"}
    assert rows["frequency", "auroc"].mean == 0.5
    trees = rows["boosted-trees", "brier"]
    assert (trees.samples, trees.events) == (len(aki), aki["truth"].sum())
    assert trees.mean == pytest.approx(np.mean((aki["score"] - aki["truth"]) ** 2))
    assert trees.difference_low < trees.difference < trees.difference_high
    assert kgtool.open_export(home=home).path.parent.name == "exports"

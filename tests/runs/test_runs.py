import json

import pytest
import safetensors.torch
from sklearn.metrics import f1_score, roc_auc_score

from kgtool.errors import KgtoolError
from kgtool.runs.run import open_run
from kgtool.runs.training import train
from kgtool.tasks import TASKS
from kgtool.workspace import Workspace
from tests.exports import TINY, TINY_BACKBONE, make_export, random_patients, visit
from tests.failures import child

CHECKPOINTED = """
checkpoint_seconds = 0
backbone = {width = 16, feed_forward = 16}
pretraining = {epochs = 4, min_batches = 2}
fine_tuning = {epochs = 4, min_batches = 2}
"""


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    return make_export(tmp_path_factory.mktemp("export"), random_patients(0, 100)).path


def weights(run, task="diagnosis"):
    return {
        name: value.tolist()
        for name, value in safetensors.torch.load_file(run.path / f"{task}.safetensors").items()
    }


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_seed_repeats_a_run_whatever_else_is_trained(tmp_path, export, precision):
    options = {"export": export, "config": TINY | {"precision": precision}, "device": "cpu"}
    alone = train("diagnosis", **options, home=tmp_path / "a")
    assert weights(alone) == weights(train(**options, home=tmp_path / "b"))
    assert weights(alone) != weights(train("diagnosis", seed=1, **options, home=tmp_path / "a"))


def test_one_pretraining_serves_all_tasks_and_later_runs(tmp_path, export):
    first = train(export=export, config=TINY_BACKBONE, home=tmp_path)
    second = train(
        "readmission", export=export, config=TINY_BACKBONE, horizon_days=90, home=tmp_path
    )
    assert list(first.manifest["tasks"]) == list(TASKS) and first.path != second.path
    assert len(list(tmp_path.glob("pretraining/*/weights.safetensors"))) == 1
    assert train(export=export, config=TINY_BACKBONE, home=tmp_path).manifest == first.manifest
    assert open_run(home=tmp_path).path == first.path


def test_the_predictions_give_the_reported_metrics(tmp_path, export):
    run = train("heart-failure", export=export, config=TINY, home=tmp_path)
    predictions, metrics = run.predictions, run.metrics.set_index(["split", "metric"])
    columns = ["task", "split", "patient", "visit", "label", "score", "truth", "prediction_time"]
    assert list(predictions) == columns
    validation, test = (predictions.query(f"split == '{name}'") for name in ("validation", "test"))
    assert metrics.loc[("test", "auroc"), "value"] == pytest.approx(
        roc_auc_score(test["truth"], test["score"])
    )
    assert metrics.loc[("test", "auroc"), "samples"] == len(test)
    assert metrics.loc[("test", "auroc"), "prevalence"] == pytest.approx(test["truth"].mean())
    threshold = metrics.loc[("test", "f1"), "threshold"]
    best = max(f1_score(validation["truth"], validation["score"] > n / 20) for n in range(1, 17))
    assert f1_score(validation["truth"], validation["score"] > threshold) >= best
    assert metrics.loc[("test", "f1"), "value"] == pytest.approx(
        f1_score(test["truth"], test["score"] > threshold)
    )


def test_past_a_thousand_labels_a_visit_keeps_its_top_hundred_and_its_true_ones(tmp_path):
    codes = [f"{number:03}.{digit}" for number in range(110) for digit in range(10)]
    patients = {
        "a": ("train", [visit(0, codes), visit(9, codes[:500])]),
        "b": ("test", [visit(0, codes[:5]), visit(9, [codes[0], codes[-1]])]),
    }
    make_export(tmp_path, patients, "icd-atc")
    predictions = train("diagnosis", model="frequency", home=tmp_path).predictions
    assert len(predictions) == 101
    assert predictions.query("truth")["label"].tolist() == ["ICD9CM:000.0", "ICD9CM:109.9"]


@pytest.mark.parametrize("stage", ["rename .*/pretraining/.*checkpoint", "rename .*/unfinished/"])
def test_a_killed_run_ends_with_the_weights_of_an_unbroken_one(tmp_path, export, stage, caplog):
    (file := tmp_path / "settings.toml").write_text(CHECKPOINTED)
    home = Workspace(tmp_path / "killed", isolated=True)
    words = "train", "--task", "diagnosis", "--export", export, "--config", file, "--device", "cpu"
    options = {"export": export, "config": file, "device": "cpu"}
    assert child.run(home, *words, fault=child.kill, at=stage, after=2).code == -9
    with caplog.at_level("INFO", "kgtool"):
        resumed = train("diagnosis", **options, home=home)
    assert "Resuming" in caplog.text
    assert weights(resumed) == weights(train("diagnosis", **options, home=tmp_path / "whole"))


def test_a_diverging_run_is_stopped(tmp_path, export):
    with pytest.raises(KgtoolError, match="became nan"):
        train(
            "diagnosis",
            export=export,
            config=TINY | {"pretraining": {"learning_rate": 1e9}},
            home=tmp_path,
        )


def test_a_run_from_a_later_kgtool_is_refused(tmp_path, export):
    run = train(model="frequency", export=export, home=tmp_path)
    (run.path / "run.json").write_text(json.dumps(run.manifest | {"format": 99}))
    with pytest.raises(KgtoolError, match="has format 99"):
        open_run(run.path)

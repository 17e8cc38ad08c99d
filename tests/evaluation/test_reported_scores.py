"""A score says what it rests on, and is never taken from a silently chosen part of a split."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

import kgtool
from kgtool.errors import KgtoolError
from tests.exports import make_export, random_patients, visit
from tests.problems import tiny

SPLITS = ("train", "train", "validation", "test")


def cohort(count, visits_of):
    rng = np.random.default_rng(0)
    return {f"p{n:03}": (SPLITS[n % 4], visits_of(n, rng)) for n in range(count)}


def row_of(run, metric=None, split="test"):
    rows = [row for row in run.manifest["metrics"] if row["split"] == split]
    return next(row for row in rows if metric in (None, row["metric"]))


def line_of(run, metric):
    return [line for line in str(run).splitlines() if f"  {metric} " in line][-1]


def with_kidney_injury(number, rng):
    return [visit(9 * n, ["401.1", *["584.9", "486"] * (rng.random() < 0.3)]) for n in range(3)]


def test_with_one_label_the_visits_without_it_are_scored(tmp_path):
    labels = "code,label\n5849,AKI\n"
    make_export(tmp_path, cohort(200, with_kidney_injury), labels=labels)
    run = kgtool.train("diagnosis", model="mlp", config=tiny("mlp"), home=tmp_path)
    test, row = run.predictions.query("split == 'test'"), row_of(run)
    assert (row["metric"], row["samples"], row["events"]) == ("auroc", 100, test["truth"].sum())
    assert row["value"] == pytest.approx(roc_auc_score(test["truth"], test["score"]))
    assert row["low"] < 0.5 < row["high"] and "100.00" not in str(run)


def test_few_labels_are_each_scored_over_all_visits(tmp_path):
    make_export(tmp_path, random_patients(0, 200), labels="code,label\n4280,a\n4281,a\n4862,b\n")
    run = kgtool.train("diagnosis", model="mlp", config=tiny("mlp"), home=tmp_path)
    test = run.predictions.query("split == 'test'").pivot(index="visit", columns="label")
    assert not test["truth"].any(axis=1).all()
    for name, metric in {"w-auroc": roc_auc_score, "w-auprc": average_precision_score}.items():
        expected = metric(test["truth"], test["score"], average="weighted")
        assert row_of(run, name)["value"] == pytest.approx(expected)


@pytest.mark.parametrize("labels", [None, "5849\n"])
def test_visits_in_another_code_system_are_counted_beside_the_score(tmp_path, labels):
    def visits_of(number, rng):
        if number % 8 == 7:
            return [visit(9 * n, ["ICD10CM:N17.9"]) for n in range(3)]
        return with_kidney_injury(number, rng)

    make_export(tmp_path, cohort(240, visits_of), labels=labels)
    run = kgtool.train("diagnosis", model="frequency", home=tmp_path)
    assert (row_of(run)["samples"], row_of(run)["unscored"]) == (60, 60)
    assert "60 (50%)" in line_of(run, row_of(run)["metric"])
    assert "60 (50%)" in str(
        kgtool.compare(["frequency"], tasks="diagnosis", seeds=1, home=tmp_path)
    )


def test_the_share_of_true_codes_that_no_label_stands_for_is_stated(tmp_path):
    def visits_of(number, rng):
        return [visit(9 * n, ["401.1", *["ICD10CM:N17.9"] * (number % 4 == 3)]) for n in range(2)]

    make_export(tmp_path, cohort(40, visits_of))
    run = kgtool.train("diagnosis", model="frequency", home=tmp_path)
    assert "50.0% of the scored test visits' codes are not among the labels" in str(run)


def test_a_test_patients_code_system_changes_no_training_sample(tmp_path):
    patients = cohort(40, with_kidney_injury)
    patients["a"] = "train", [visit(9 * n, ["ICD10CM:I10"]) for n in range(3)]
    later = {"b": ("test", [visit(9 * n, ["ICD10CM:N17.9"]) for n in range(3)])}
    sizes = []
    for each in (patients, patients | later):
        make_export(tmp_path, each, labels="code,label\n5849,AKI\nN179,AKI\n")
        run = kgtool.train("diagnosis", model="frequency", home=tmp_path)
        sizes.append(run.manifest["tasks"]["diagnosis"]["samples"])
    assert sizes[1] == sizes[0] | {"test": sizes[0]["test"] + 2}


@pytest.mark.parametrize(("returning", "visits"), [(2, 2), (1, 30)])
def test_few_events_or_few_patients_give_no_score(tmp_path, returning, visits):
    def visits_of(number, rng):
        returns = number // 4 < returning
        return [visit(9 * n, ["401.1"]) for n in range(visits if returns else 1)]

    make_export(tmp_path, cohort(120, visits_of))
    run = kgtool.train("readmission", model="mlp", config=tiny("mlp"), home=tmp_path)
    assert row_of(run)["events"] == returning * (visits - 1) and row_of(run)["low"] is None
    assert line_of(run, "auroc").split()[2:4] == ["too", "few"]
    table = kgtool.compare(
        ["frequency", "mlp"], tasks="readmission", seeds=1, config=tiny("mlp"), home=tmp_path
    )
    assert {(row.low, row.difference, row.difference_low) for row in table} == {(None,) * 3}
    assert str(table).count("too few") == 3


def chronic(number, rng):
    risk = 0.8 if number % 3 == 0 else 0.1
    return [visit(40 * n, ["401.1", *["428.0"] * (rng.random() < risk)]) for n in range(4)]


def test_the_baseline_is_the_strongest_trivial_one_and_the_interval_is_compares(tmp_path):
    make_export(tmp_path, cohort(240, chronic))
    run = kgtool.train("heart-failure", model="last-visit", home=tmp_path)
    row = row_of(run)
    assert row["frequency"] == 0.5 and row["last_visit"] == pytest.approx(row["value"])
    assert row["baseline"] == row["history"] > row["value"] > 0.65
    assert f"history {100 * row['baseline']:.2f}" in line_of(run, "auroc")
    compared = kgtool.compare(["last-visit"], tasks="heart-failure", seeds=1, home=tmp_path)[0]
    assert (compared.low, compared.high) == pytest.approx((row["low"], row["high"]))
    assert f"{100 * row['low']:.2f} to {100 * row['high']:.2f}" in line_of(run, "auroc")


def test_no_baseline_reads_a_first_onset_from_the_earlier_visits(tmp_path):
    def visits_of(number, rng):
        return [
            visit(0, ["401.1"]),
            visit(9, ["401.1"]),
            visit(99, ["428.0" if number % 3 else "486"]),
        ]

    make_export(tmp_path, cohort(160, visits_of))
    config = {"observation_days": 30, "horizon_days": 365}
    assert (
        row_of(kgtool.train("heart-failure", model="frequency", config=config, home=tmp_path))[
            "baseline"
        ]
        == 0.5
    )


@pytest.mark.parametrize("model", ["mlp", "logistic", "mmugl"])
def test_one_step_that_diverges_is_an_error(tmp_path, model):
    make_export(tmp_path, random_patients(0))
    step = {"epochs": 1, "min_batches": 1, "learning_rate": 1e9}
    with pytest.raises(KgtoolError, match="Lower its learning_rate"):
        kgtool.train(
            "readmission", model=model, config=tiny(model, {"fine_tuning": step}), home=tmp_path
        )
    assert not kgtool.list_runs(tmp_path)

"""On generated data, which shows only the mechanics."""

import numpy as np

from kgtool import train
from tests.exports import make_export, visit

SPLITS = ("train", "validation", "train", "test")


def test_a_code_that_training_lacks_counts_as_its_ancestor(tmp_path):
    rng = np.random.default_rng(0)
    patients = {}
    for number in range(240):
        ill = bool(rng.integers(2))
        first = visit(0, [f"{402 if ill else 486}.{number}"])  # no two patients share a code
        patients[f"p{number}"] = (
            SPLITS[number % 4],
            [first, visit(30, ["428.0" if ill else "250.0"])],
        )
    make_export(tmp_path, patients, "icd-atc")
    run = train("heart-failure", model="boosted-trees", home=tmp_path)
    assert run.metrics.query("split == 'test' and metric == 'auroc'")["value"].item() == 1


def test_a_label_too_rare_for_trees_scores_by_the_patients_history(tmp_path):
    patients = {
        f"p{n}": (SPLITS[n % 4], [visit(day, [f"250.{n // 4}"]) for day in (0, 9)])
        for n in range(200)
    }
    make_export(tmp_path, patients, "icd-atc")
    test = train("diagnosis", model="boosted-trees", home=tmp_path).predictions.query(
        "split == 'test'"
    )
    assert test["label"].nunique() == 50
    assert test.query("truth")["score"].min() > 0.9 > 0.05 > test.query("not truth")["score"].max()


def test_the_classes_of_a_stay_share_one_probability(tmp_path):
    patients = {
        f"p{n}": (SPLITS[n % 4], [visit(0, ["401.1"], stay=stay, age=8 * stay)])
        for n, stay in enumerate(np.random.default_rng(0).choice([2.5, 5.5, 10], 300))
    }
    make_export(tmp_path, patients, "icd-atc")
    run = train("length-of-stay", model="boosted-trees", home=tmp_path)
    assert np.allclose(run.predictions.groupby("visit")["score"].sum(), 1, atol=1e-5)
    assert run.predictions.query("truth")["score"].min() > 0.9

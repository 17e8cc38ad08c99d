import math

import numpy as np
import pytest
import torch

from kgtool.comparison.command import compare
from tests.exports import TINY_BACKBONE, make_export, visit
from tests.problems import built, tiny

A, B, X, Y = "250.0", "401.1", "A10BA", "C07AB"


def mime_on(folder, patients, **changes):
    return built(
        make_export(folder, patients, "icd-atc"), "mime", "heart-failure", TINY_BACKBONE, changes
    )


def test_the_equations_match_a_worked_example(tmp_path):
    """X is given for A, Y for nothing, and B is untreated. All W are 2-by-2, and biases are 0."""
    first = visit(0, [A, B], [X, Y], reasons={X: [A]})
    patients = {
        "a": ("train", [first, visit(9, ["428.0"])]),
        "b": ("train", [first, visit(9, [A])]),
    }
    changes = {"backbone": {"width": 2}, "baseline": {"auxiliary_loss": 0.015}}
    problem, model = mime_on(tmp_path, patients, **changes)
    batch = problem.samples["train"].batch(np.arange(1))
    weights = {
        "backbone.table": [[1, 2], [0, 1], [0, 0], [3, 1], [1, 1]],  # A, B, 428.0, X, Y
        "backbone.no_reason": [[1, 0]],
        "backbone.w_m.weight": [[1, 0], [0, -1]],
        "backbone.w_o.weight": [[1, -1], [-1, 1]],
        "backbone.w_v.weight": [[0, 1], [-1, 0]],
        "recover.weight": [[1, 0], [0, 1], [0, 0], [0, 0.5], [0, 0]],
    }
    zeros = {name: 0 * value for name, value in model.state_dict().items()}
    model.load_state_dict(
        zeros | {name: torch.tensor(value).float() for name, value in weights.items()}
    )
    # A: g = relu(1, -2) * (3, 1) = (3, 0), G = (4, 2), o = relu(2, -2) + G = (6, 2).
    # B: G = (0, 1), o = (0, 2). No reason: g = (1, 0) * (1, 1), G = (2, 0), o = (4, 0).
    assert model.backbone.objects(batch.visits).tolist() == [[6, 2], [0, 2], [4, 0]]
    # F = (10, 4), v = relu(4, -10) + F.
    assert model.backbone(batch.visits).tolist() == [[14, 4]]
    diagnoses = math.log(math.exp(6) + math.exp(2) + 1) - 6 + math.log(2 + math.exp(2)) - 2
    treatments = math.log(1 + math.exp(-1)) + math.log(1 + math.exp(1)) + 2 * math.log(2)
    _, loss = model.with_auxiliary_loss(batch)
    assert loss.item() == pytest.approx(0.015 * (diagnoses + treatments))


def test_links_are_inferred_from_training_cooccurrence_alone(tmp_path):
    patients = {f"{i}": ("train", [visit(0, [A], [X]), visit(9, [B], [Y])]) for i in range(9)}
    patients |= {
        f"t{i}": ("test", [visit(0, [B], [X]), visit(9, [A, B], [X, Y])]) for i in range(30)
    }
    inputs = mime_on(tmp_path, patients | {"ill": ("train", [visit(0, [A]), visit(9, ["428.0"])])})[
        0
    ].inputs
    reasons = inputs.visits(inputs.views(np.arange(len(inputs.cohort))[-2:])).reasons
    assert (reasons.sizes.tolist(), reasons.index.tolist()) == ([0, 1, 1], [1, 2])


def test_first_onset_and_its_slices(tmp_path):
    mixed, plain = (
        visit(0, [A, B], [X], reasons={X: [A]}),
        visit(0, [A, B], [X], reasons={X: [A, B]}),
    )
    patients = {
        "case": [mixed, visit(50, [A]), visit(120, ["428.0"])],
        "control": [plain, visit(160, ["428.0"])],
        "known": [visit(0, ["428.0"]), visit(120, [A])],
        "lost": [plain],
    }
    problem, _ = mime_on(
        tmp_path,
        {k: ("train", v) for k, v in patients.items()},
        observation_days=100,
        horizon_days=50,
        slices=True,
    )
    samples = problem.samples["train"]
    assert problem.cohort.visits["visit"].take(samples.visit).to_pylist() == [
        "case-1",
        "control-0",
    ]
    assert samples.truth(np.arange(2)).tolist() == [[1], [0]]
    assert problem.subgroups["complexity 30-100%"][samples.visit].tolist() == [True, False]


def test_mime_beats_flat_models_where_only_the_pairing_tells(tmp_path):
    rng, patients = np.random.default_rng(0), {}
    for number in range(400):
        crossed = bool(rng.integers(2))
        reasons = dict(zip([X, Y], [[B], [A]] if crossed else [[A], [B]], strict=True))
        first = visit(0, [A, B, f"486.{rng.integers(9)}"], [X, Y], reasons=reasons)
        patients[f"p{number}"] = (
            ("train", "validation", "train", "test")[number % 4],
            [first, visit(30, ["428.0" if crossed else A])],
        )
    make_export(tmp_path, patients, "icd-atc")
    config = tiny("mime", {"fine_tuning": {"epochs": 12, "learning_rate": 0.02}})
    table = compare(
        ["mime", "gru", "gram", "mlp"], tasks="heart-failure", seeds=1, config=config, home=tmp_path
    )
    mime, *flat = (row for row in table if row.metric == "auroc")
    assert mime.mean > 0.95
    assert all(row.mean < 0.65 and row.difference_high < -0.2 for row in flat)
    assert "inferred" not in str(table)

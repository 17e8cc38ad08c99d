"""What every model must do. Its scores here are on generated data, and show only the mechanics."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from kgtool.data.samples import samples_of
from kgtool.evaluation.problem import predict
from kgtool.runs.reloading import load_model
from kgtool.runs.training import train
from kgtool.training.architectures import ARCHITECTURES
from kgtool.training.config import preset_names, resolve
from tests.exports import TINY, make_export, random_patients, visit

TABLE = {"depth": 0, "names": False}
LONGER = {"epochs": 3, "learning_rate": 0.01}  # a frozen GNN has only what pretraining gave it
VARIANTS = {name: (name, {}) for name in preset_names()} | {
    **{
        kind: (
            "mmugl-paper",
            {"backbone": {"convolution": kind, "depth": 1}, "pretraining": LONGER},
        )
        for kind in ("gcn", "gat", "gin")
    },
    "node2vec": (
        "mmugl-paper",
        {"backbone": TABLE | {"vectors": "node2vec"}, "pretraining": LONGER},
    ),
    "half-graph": ("mmugl", {"backbone": {"keep_nodes": 0.9}}),
    "raw-gru": ("gru", {"baseline": {"activation": "raw"}}),
    "two-layer-gru": ("gru", {"baseline": {"activation": "relu", "layers": 2}}),
    "mime-without-auxiliary": ("mime", {"baseline": {"auxiliary_loss": 0}}),
}
QUICK = {
    "epochs": 8,
    "batch_size": 40,
    "learning_rate": 0.02,
    "validate_every": 4,
    "weight_decay": 0,
}


def patients(shuffled):
    """Heart failure that is coded in the last earlier visit is coded again, unless shuffled."""
    rng, cohort = np.random.default_rng(0), {}

    def stay(day, ill):
        codes = [f"{rng.choice([250, 401, 486])}.{rng.integers(3)}", *["428.0"] * ill]
        return visit(day, codes, [f"C0{rng.integers(3)}AB"], [(f"N{rng.integers(9)}", False, day)])

    for number in range(500):
        ill = int(rng.integers(2))
        outcome = int(rng.integers(2)) if shuffled else ill
        earlier = [stay(10 * day, 0) for day in range(rng.integers(3))]
        split = ("train", "train", "validation", "test", "test")[number % 5]
        cohort[f"p{number}"] = split, [*earlier, stay(50, ill), stay(60, outcome)]
    return cohort


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    """Under the paper's protocol, only the last visit of a held-out patient is scored."""
    folder = tmp_path_factory.mktemp("contract")
    return [make_export(folder, patients(shuffled), protocol="paper") for shuffled in (False, True)]


def fitted(export, variant):
    model, changes = VARIANTS[variant]
    config = {
        name: TINY.get(name, {}) | changes.get(name, {})
        for name in ("backbone", "pretraining", "baseline")
    }
    config |= {"precision": "fp32", "fine_tuning": QUICK} | (
        {} if model == "logistic" else {"head": TINY["head"]}
    )
    if model == "mmugl-paper":  # its post-norm encoder can collapse at the others' rate
        config["fine_tuning"] = QUICK | {"learning_rate": 0.004, "epochs": 12}
    if model == "med2vec":
        config["pretraining"] |= {"epochs": 15, "batch_size": 64}
    run = train(
        "heart-failure",
        model=model,
        config=config,
        export=export.path,
        device="cpu",
        home=export.path.parents[1],
    )
    return run, run.metrics.query("split == 'test' and metric == 'auroc'")["value"].item()


def test_every_architecture_has_a_preset():
    assert {resolve(name, "diagnosis").architecture for name in preset_names()} == set(
        ARCHITECTURES
    )


@pytest.mark.parametrize("variant", VARIANTS)
class TestContract:
    def test_it_learns_a_planted_signal(self, exports, variant):
        _, auroc = fitted(exports[0], variant)
        assert auroc == 0.5 if variant == "frequency" else auroc > 0.9

    def test_it_scores_chance_on_shuffled_labels(self, exports, variant):
        assert fitted(exports[1], variant)[1] == pytest.approx(0.5, abs=0.12)

    def test_it_reloads_to_the_same_predictions(self, exports, variant):
        run, _ = fitted(exports[0], variant)
        problem, objective = load_model(run, "heart-failure", exports[0])
        scores = predict(objective, problem.samples["test"], torch.device("cpu"))
        assert scores.score.tolist() == run.predictions.query("split == 'test'")["score"].tolist()

    def test_it_ignores_padding_and_the_rest_of_the_batch(self, exports, variant):
        problem, objective = load_model(fitted(exports[0], variant)[0], "heart-failure", exports[0])
        samples, rows = problem.samples["test"], np.arange(12)
        batch = samples.batch(rows)
        padded = (
            torch.arange(batch.sequences.size(1)) >= torch.tensor(batch.sequence_lengths)[:, None]
        )
        other = replace(batch, sequences=batch.sequences.masked_fill(padded, len(batch.visits) - 1))
        alone = [
            samples_of(problem.cohort, problem.task, samples.visit[[row]]).batch(rows[:1])
            for row in rows
        ]
        assert padded.any()
        with torch.no_grad():
            expected = torch.cat([objective.model(each) for each in alone])
            torch.testing.assert_close(
                [objective.model(batch), objective.model(other)],
                [expected] * 2,
                atol=1e-4,
                rtol=1e-4,
            )


@pytest.mark.parametrize("model", preset_names())
def test_it_trains_on_every_task_that_it_supports(tmp_path, model):
    make_export(tmp_path, random_patients(3), "icd-atc-co")
    run = train(model=model, config=TINY | {"precision": "auto"}, home=tmp_path)
    assert list(run.manifest["skipped"]) == ["readmission", "length-of-stay"] * (
        model == "last-visit"
    )
    assert run.predictions["score"].between(0, 1).all()

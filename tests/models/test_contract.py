"""What every model must do. Its scores here are on generated data, and show only the mechanics."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch

from kgtool import train
from kgtool.data.samples import samples_of
from kgtool.tasks import TASKS
from kgtool.training.sources import preset_names
from tests.exports import make_export, random_patients, visit
from tests.problems import reloaded, tiny

TABLE = {"depth": 0, "names": False}
LONGER = {"pretraining": {"epochs": 3, "learning_rate": 0.01}}  # all that a frozen GNN ever learns
VARIANTS = {name: (name, {}) for name in preset_names()} | {
    **{
        kind: ("mmugl-paper", {"backbone": {"convolution": kind, "depth": 1}} | LONGER)
        for kind in ("gcn", "gat", "gin")
    },
    "node2vec": ("mmugl-paper", {"backbone": TABLE | {"vectors": "node2vec"}} | LONGER),
    "half-graph": ("mmugl", {"backbone": {"keep_nodes": 0.9}}),
    "with-backbone": ("mmugl", {"backbone": {"enabled": True}}),
    "rewired-backbone": ("rewired", {"backbone": {"enabled": True}}),
    "raw-gru": ("gru", {"baseline": {"activation": "raw"}, "backbone": {"width": 256}}),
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
OWN_RECIPES = {
    "logistic": {"head": {"hidden": []}},
    # Its post-norm encoder can collapse at the others' rate.
    "mmugl-paper": {"fine_tuning": {"learning_rate": 0.004, "epochs": 12}},
    "med2vec": {"pretraining": {"epochs": 15, "batch_size": 64}},
}


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    """Heart failure that is coded in the last earlier visit is coded again.

    Half of the test patients are the control: their outcome is drawn afresh, so a model that reads
    only what it may scores chance on them. The paper's protocol scores only their last visit.
    """
    rng = np.random.default_rng(0)

    def stay(day, ill):
        codes = [f"{rng.choice([250, 401, 486])}.{rng.integers(3)}", *["428.0"] * ill]
        return visit(day, codes, [f"C0{rng.integers(3)}AB"], [(f"N{rng.integers(9)}", False, day)])

    cohort = {}
    for number in range(600):
        group = ("train", "train", "validation", "test", "control", "control")[number % 6]
        ill = int(rng.integers(2))
        outcome = int(rng.integers(2)) if group == "control" else ill
        earlier = [stay(10 * day, 0) for day in range(rng.integers(3))]
        split = "test" if group == "control" else group
        cohort[f"{group}{number}"] = split, [*earlier, stay(50, ill), stay(60, outcome)]
    return make_export(tmp_path_factory.mktemp("contract"), cohort, protocol="paper")


@cache
def fitted(path, variant):
    model, changes = VARIANTS[variant]
    config = tiny(model, {"fine_tuning": QUICK}, OWN_RECIPES.get(model, {}), changes)
    options = {"export": path, "device": "cpu", "home": path.parents[1]}
    return train("heart-failure", model=model, config=config, **options)


def auroc(run, group):
    rows = run.predictions[run.predictions["patient"].str.startswith(group)]
    positive, negative = (rows["score"][rows["truth"] == t].to_numpy() for t in (True, False))
    return (np.sign(positive[:, None] - negative).mean() + 1) / 2


@pytest.mark.parametrize("variant", VARIANTS)
class TestContract:
    def test_it_learns_a_planted_signal(self, export, variant):
        found = auroc(fitted(export.path, variant), "test")
        assert found == 0.5 if variant == "frequency" else found > 0.9

    def test_it_scores_chance_where_the_outcome_is_random(self, export, variant):
        assert auroc(fitted(export.path, variant), "control") == pytest.approx(0.5, abs=0.12)

    def test_it_reloads_to_the_same_predictions(self, export, variant):
        run = fitted(export.path, variant)
        problem, predictor = reloaded(run, "heart-failure")
        scores = predictor.scores(problem.samples["test"], prune=False)
        assert scores.score.tolist() == run.predictions.query("split == 'test'")["score"].tolist()

    def test_it_ignores_padding_and_the_rest_of_the_batch(self, export, variant):
        problem, predictor = reloaded(fitted(export.path, variant), "heart-failure")
        samples = problem.samples["test"]
        batch = samples.batch(np.arange(12))
        steps = torch.arange(batch.sequences.size(1))
        padded = steps >= torch.tensor(batch.sequence_lengths)[:, None]
        assert padded.any()
        other = replace(batch, sequences=batch.sequences.masked_fill(padded, len(batch.visits) - 1))
        alone = [
            samples_of(problem.inputs, problem.question.timing, samples.labels, visit)
            for visit in samples.visit[:12, None]
        ]
        expected = torch.cat([predictor.log_odds(each.batch(np.arange(1))) for each in alone])
        for each in (batch, other):
            torch.testing.assert_close(predictor.log_odds(each), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("model", preset_names())
def test_it_trains_on_every_task_that_it_supports(tmp_path, model):
    graph = make_export(tmp_path, random_patients(3), "icd-atc-co").graph
    once = {"precision": "auto", "fine_tuning": {"epochs": 1}}
    run = train(model=model, config=tiny(model, once), home=tmp_path)
    without_codes = [name for name, task in TASKS.items() if task().label_of_code(graph) is None]
    assert list(run.manifest["skipped"]) == (without_codes if model == "last-visit" else [])
    assert run.predictions["score"].between(0, 1).all()

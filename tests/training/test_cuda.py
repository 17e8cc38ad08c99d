"""Every model on a GPU, held to its results on the CPU."""

import numpy as np
import pytest
import torch

from kgtool import train
from kgtool.explanation.attribution import attribute
from kgtool.explanation.subgraph import explain_node
from kgtool.models.layers.sequences import Gru
from kgtool.training.checkpoint import Progress
from kgtool.training.hardware import use_hardware
from kgtool.training.sources import preset_names
from kgtool.training.trainer import Trainer
from tests.exports import TINY_BACKBONE, make_export, random_patients, visit
from tests.models.test_contract import VARIANTS
from tests.problems import NOTHING_RANDOM, own_settings, reloaded, stages

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
FOUR = {"batch_size": 4, "min_batches": 1}
SMALL_BATCHES = {"pretraining": FOUR, "fine_tuning": FOUR, "backbone": {"vectors": ""}}
SHORT = {"pretraining": {"epochs": 2}, "fine_tuning": {"epochs": 3}}


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    return make_export(tmp_path_factory.mktemp("cuda"), random_patients(0, 60))


def trainers(export, variant, hardware):
    model, changes = VARIANTS[variant]
    torch.manual_seed(0)
    tasks = "medication", "readmission"
    for stage, schedule in stages(
        export, model, tasks, hardware, own_settings(model, changes, NOTHING_RANDOM, SMALL_BATCHES)
    ):
        yield Trainer(stage, schedule, hardware, "fp32")


@pytest.mark.parametrize("graph", ["umls", "icd-atc-co"])
@pytest.mark.parametrize(
    "variant", sorted(set(VARIANTS) - {"frequency", "last-visit", "boosted-trees"})
)
def test_it_gives_the_gradients_of_the_cpu_without_synchronising(tmp_path, graph, variant):
    export, found = make_export(tmp_path, random_patients(0), graph), {"cpu": [], "cuda": []}
    for device, gradients in found.items():
        with use_hardware(device) as hardware:
            for trainer in trainers(export, variant, hardware):
                groups = trainer.stage.groups
                trainer.step(groups)  # too large for a recorded step
                trainer.step(groups[-4:])
                torch.cuda.set_sync_debug_mode("error")
                try:
                    trainer.step(groups)
                    trainer.step(groups[:3])
                finally:
                    torch.cuda.set_sync_debug_mode("default")
                assert bool(trainer.replay) == (
                    trainer.stage.supports_cuda_graph and device == "cuda"
                )
                parts = [p.grad.flatten() for p in trainer.trained.values() if p.grad is not None]
                gradients.append(torch.cat(parts).cpu())
    for expected, gradient in zip(*found.values(), strict=True):
        assert (gradient - expected).norm() / expected.norm() < 1e-4


@pytest.mark.parametrize("model", ["mmugl", "mmugl-paper", "mlp", "gru"])
def test_without_random_draws_it_learns_what_the_cpu_does(tmp_path, export, model):
    rates = {"epochs": 2, "learning_rate": 1e-4, "validate_every": 1}
    config = NOTHING_RANDOM | {"precision": "fp32", "fine_tuning": rates}
    config["pretraining"] = rates | {"masking": 0}
    on_cpu, on_gpu = (
        train(
            "medication",
            model=model,
            config=own_settings(model, config),
            export=export.path,
            device=name,
            home=tmp_path / name,
        )
        for name in ("cpu", "cuda")
    )
    np.testing.assert_allclose(on_gpu.predictions["score"], on_cpu.predictions["score"], atol=1e-3)


def test_each_replay_draws_new_masks_from_the_seed(export):
    with use_hardware("cuda") as hardware:
        frozen = {"pretraining": {"learning_rate": 0}}
        *_, (stage, schedule) = stages(export, "mmugl", ["diagnosis"], hardware, frozen)
        trainer = Trainer(stage, schedule, hardware, "fp32")
        losses = []
        for _ in range(2):
            torch.manual_seed(0)
            losses.append([trainer.step(stage.groups[:3]).item() for _ in range(3)])
    assert trainer.replay and np.diff(sorted(losses[0])).min() > 1e-5
    assert losses[1] == pytest.approx(losses[0], abs=2e-6)


def test_a_gru_keeps_small_gradients_in_mixed_precision():
    gru, x = Gru(8, 8).cuda(), torch.randn(4, 3, 8, device="cuda", requires_grad=True)
    with torch.autocast("cuda", torch.bfloat16):
        states, _ = gru(x)
    (1e-9 * states.float().sum()).backward()
    assert x.grad.all()


@pytest.mark.parametrize("precision", ["fp32", "auto"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_run_scores_the_same_on_the_cpu(tmp_path, export, variant, precision):
    model, changes = VARIANTS[variant]
    config = own_settings(model, SHORT, changes, {"precision": precision})
    run = train(model=model, config=config, export=export.path, home=tmp_path)
    assert run.manifest["device"].startswith("cuda")
    for task in run.manifest["tasks"]:
        problem, predictor = reloaded(run, task)
        stored = run.predictions.query("split == 'test' and task == @task")["score"]
        scores = predictor.scores(problem.samples["test"], prune=False)
        np.testing.assert_allclose(scores.score, stored, atol=1e-5)


@pytest.mark.parametrize("model", preset_names())
def test_batches_may_lack_notes_drugs_or_any_history(tmp_path, model):
    patients = {
        f"p{i}": (split, [visit(9 * n, ["428.0" if i % 2 else "250.0"]) for n in range(1 + i % 3)])
        for i, split in enumerate(["train"] * 6 + ["validation"] * 3 + ["test"] * 3)
    }
    make_export(tmp_path, patients | random_patients(0, 3))
    one_by_one = {"epochs": 1, "batch_size": 1}
    run = train(
        model=model,
        config=own_settings(model, {"pretraining": one_by_one, "fine_tuning": one_by_one}),
        home=tmp_path,
    )
    assert run.predictions["score"].between(0, 1).all()


@pytest.mark.parametrize("stopped_at", [1, 4], ids=["pretraining", "fine-tuning"])
@pytest.mark.parametrize("devices", ["cuda cuda", "cuda cpu", "cpu cuda"])
def test_a_run_resumes_on_either_device(tmp_path, export, devices, stopped_at, monkeypatch, caplog):
    config = TINY_BACKBONE | SHORT | {"checkpoint_seconds": 0}
    options, (first, second) = {"export": export.path, "config": config}, devices.split()
    unbroken = train("diagnosis", **options, device=first, home=tmp_path / "unbroken")
    save, saved = Progress.save, []

    def save_and_stop(progress, path):
        saved.append(save(progress, path))
        if len(saved) == stopped_at:
            raise KeyboardInterrupt

    monkeypatch.setattr(Progress, "save", save_and_stop)
    with pytest.raises(KeyboardInterrupt):
        train("diagnosis", **options, device=first, home=tmp_path)
    with caplog.at_level("INFO", "kgtool"):
        resumed = train("diagnosis", **options, device=second, home=tmp_path)
    assert "Resuming" in caplog.text and len(saved) == 5
    if first == second:  # otherwise, masking and dropout draw other numbers
        np.testing.assert_allclose(
            resumed.predictions["score"], unbroken.predictions["score"], atol=1e-4
        )


def test_a_run_is_explained_on_the_cpu(tmp_path, export):
    run = train("diagnosis", config=SHORT, export=export.path, home=tmp_path)
    problem, predictor = reloaded(run, "diagnosis")
    found = attribute(predictor, problem.samples["test"].batch(np.arange(1)), None, 4, 0)
    first = run.predictions.query("split == 'test'")["score"].iloc[0]
    assert found.score == pytest.approx(first, abs=1e-5) and found.tokens["effect"].any()
    concepts = predictor.estimator.concept_embedding()
    assert len(explain_node(concepts, 0, size=5, threshold=0.1, seed=0, seeds=1).edges)

"""Training at the paper's size, beside the paper's recipe written plainly.

Each side runs in a process of its own, so that its peak memory is its own. Times include batch
assembly and the optimiser. The plain side is timed on fewer steps, since each takes so long.
With --whole, one default `train` is timed at MIMIC-III's size instead.
"""

import json
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import click
import numpy as np
import torch
import torch.nn.functional as F

from benchmarks.workload import write_hospital, write_workload
from kgtool import open_export, train
from kgtool.data.cohort import Cohort
from kgtool.evaluation.problem import Problem
from kgtool.models.batch import Visits
from kgtool.training.config import resolve
from kgtool.training.hardware import Hardware, use_hardware
from kgtool.training.pretexts import code_frequencies, pretraining_stage
from kgtool.training.settings import Settings, make_problems
from kgtool.training.supervised import fine_tuning_stage
from kgtool.training.trainer import Trainer

TASK = "diagnosis"
WARM_UP = 5  # steps
PADDED_TO = (64, 64, 1280)
VISITS_PER_MICRO_BATCH, PATIENTS_PER_MICRO_BATCH = 16, 2


def seconds(work: Callable[[], object], hardware: Hardware) -> float:
    started = time.perf_counter()
    work()
    if hardware.device.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - started


def pretraining_step(
    problem: Problem, settings: Settings, hardware: Hardware, steps: int
) -> dict[str, float]:
    """The product's own trainer."""
    options = settings.options
    inputs = problem.inputs
    model = settings.build(inputs.model_graph.knowledge, problem.target)
    objective = model.pretraining_objective(code_frequencies(inputs))
    del model
    stage = pretraining_stage(objective, inputs, options.precision, hardware)
    trainer = Trainer(stage, options.pretraining, hardware, options.precision)
    shape = WARM_UP + steps, trainer.batch_size
    draws = np.random.default_rng(0).choice(len(stage.groups), shape)
    batches = [[stage.groups[i] for i in draw] for draw in draws]
    seconds(lambda: list(map(trainer.step, batches[:WARM_UP])), hardware)
    return {"step": seconds(lambda: list(map(trainer.step, batches[WARM_UP:])), hardware) / steps}


def fine_tuning_epoch(
    problem: Problem, settings: Settings, hardware: Hardware, steps: int
) -> dict[str, float]:
    """A first epoch, which includes making the samples and the frozen table."""

    def epoch() -> None:
        fresh = settings.problem(problem.inputs)
        model = settings.build(fresh.inputs.model_graph.knowledge, fresh.target)
        stage = fine_tuning_stage(model, fresh, settings.options.fine_tuning, hardware)
        Trainer(stage, settings.options.fine_tuning, hardware, "fp32").epoch(0, 1)

    if hardware.device.type == "cuda":
        epoch()  # CUDA's libraries load on first use, which the plain side is spared too
    return {"epoch": seconds(epoch, hardware)}


def plain(problem: Problem, settings: Settings, hardware: Hardware, steps: int) -> dict[str, float]:
    """Only real visits are encoded, and the frozen GNN keeps no gradients: both spare this side."""
    from tests.plain_mmugl import PlainBackbone, PlainPretraining, PlainSequenceModel, padded

    options = settings.options
    inputs = problem.inputs
    knowledge = inputs.model_graph.knowledge
    vocabulary = knowledge.vocabulary
    diagnoses = vocabulary.rows("diagnoses").stop
    device = hardware.device
    backbone = PlainBackbone(knowledge.x, knowledge.edge_index, options.backbone)

    def sequences(visits: Visits) -> list[list[torch.Tensor]]:
        parts = zip(
            (visits.diagnoses, visits.drugs, visits.notes),
            (vocabulary.node, vocabulary.node, None),
            PADDED_TO,
            strict=True,
        )
        return [[tensor.to(device) for tensor in padded(*part)] for part in parts]

    def timed(
        model: torch.nn.Module, loss: Callable[[int], torch.Tensor], micro_batches: int
    ) -> float:
        optimizer = torch.optim.Adam(model.to(device).parameters())

        def step(number: int, micro_batches: int) -> None:
            optimizer.zero_grad()
            for part in range(micro_batches):
                (loss(number * micro_batches + part) / micro_batches).backward()
            optimizer.step()

        step(0, 1)  # warm up
        return min(seconds(lambda n=n: step(n, micro_batches), hardware) for n in range(steps))

    pretraining = PlainPretraining(
        backbone, diagnoses, vocabulary.known - diagnoses, options.pretraining
    )

    def pretraining_loss(number: int) -> torch.Tensor:
        visits = inputs.visits(
            inputs.views(np.arange(VISITS_PER_MICRO_BATCH) + VISITS_PER_MICRO_BATCH * number)
        )
        hot = (visits.diagnoses + visits.drugs).multi_hot(vocabulary.known).to(device).chunk(2)
        return pretraining(
            sequences(visits),
            [hot[0][:, :diagnoses], hot[1][:, diagnoses:]],
        )

    step = timed(
        pretraining, pretraining_loss, options.pretraining.batch_size // VISITS_PER_MICRO_BATCH
    )

    samples = problem.samples["train"]
    patients = samples.by_patient()
    model = PlainSequenceModel(backbone, options.head.queries, options.head.hidden, diagnoses)

    def fine_tuning_loss(number: int) -> torch.Tensor:
        own = patients[number * PATIENTS_PER_MICRO_BATCH :][:PATIENTS_PER_MICRO_BATCH]
        rows = np.concatenate(own)
        history = inputs.visits(inputs.views(samples.visit[rows] - 1))
        logits = model(
            sequences(history), torch.arange(len(rows)).split([len(each) for each in own])
        )
        return F.binary_cross_entropy_with_logits(logits, samples.truth(rows).to(device))

    batch = options.fine_tuning.batch_size
    return {
        "step": step,
        "epoch": timed(model, fine_tuning_loss, batch // PATIENTS_PER_MICRO_BATCH)
        * len(patients)
        / batch,
    }


def measure(
    side: Callable[..., dict[str, float]], folder: Path, changes: dict, steps: int, device: str
) -> dict[str, float]:
    settings = resolve("mmugl-paper", TASK, changes)
    # The plain side gets none of kgtool's tuning of the process.
    with (
        nullcontext(Hardware(torch.device(device)))
        if side is plain
        else use_hardware(device) as hardware
    ):
        (problem,) = make_problems(Cohort.of(open_export(folder)), [settings])
        results = side(problem, settings, hardware, steps)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    peak = torch.cuda.max_memory_allocated() if hardware.device.type == "cuda" else peak
    return results | {"peak_gb": peak / 1e9}


def whole_train(folder: Path, device: str) -> dict[str, object]:
    """``train`` with default settings, from opening the export to the finished run."""
    started = time.perf_counter()
    run = train(export=folder, device=device, publish=False, home=folder / "home")
    total, tasks = time.perf_counter() - started, run.manifest["tasks"]
    return {
        "seconds": total,
        "stages": {name: record["seconds"] for name, record in tasks.items()},
        "visits": len(open_export(folder).visits),
        "peak_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,
        "gpu_peak_gb": torch.cuda.max_memory_reserved() / 1e9,
    }


def apart(function: Callable[..., object], *arguments: object) -> object:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


@click.command(context_settings={"show_default": True}, help=__doc__)
@click.option("--depth", default=2, help="GNN layers.")
@click.option(
    "--patients", default=1024, type=click.IntRange(128), help="Patients in the fine-tuning epoch."
)
@click.option(
    "--plain-steps", default=1, type=click.IntRange(1, 4), help="Timed steps of the plain side."
)
@click.option("--scale", default=1.0, help="The graph's size, as a share of the paper's.")
@click.option("--device", help="cpu or cuda.  [default: cuda if there is one]")
@click.option("--whole", is_flag=True, help="Time a whole train instead.")
def main(
    depth: int, patients: int, plain_steps: int, scale: float, device: str | None, whole: bool
) -> None:
    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    if whole:
        with tempfile.TemporaryDirectory() as scratch:
            apart(write_hospital, Path(scratch), scale)
            print(json.dumps(apart(whole_train, Path(scratch), device)))
        return
    timed = 20 if device == "cpu" else 300
    sides = {
        "fp32": (pretraining_step, timed),
        "bf16": (pretraining_step, timed),
        "finetune": (fine_tuning_epoch, 1),
        "plain": (plain, plain_steps),
    }
    if Hardware(torch.device(device)).precision("auto") != "bf16":
        del sides["bf16"]
    found = {}
    with tempfile.TemporaryDirectory() as scratch:
        apart(write_workload, Path(scratch), patients, scale)
        for name, (side, steps) in sides.items():
            changes = {
                "backbone": {"depth": depth},
                "precision": "bf16" if name == "bf16" else "fp32",
            }
            found[name] = apart(measure, side, Path(scratch), changes, steps, device)
    theirs, quickest = found.pop("plain"), found.get("bf16", found["fp32"])
    ratios = {
        "speedup": theirs["step"] / found["fp32"]["step"],
        "speedup_bf16": theirs["step"] / quickest["step"] if "bf16" in found else None,
        "speedup_finetune": theirs["epoch"] / found["finetune"]["epoch"],
        "memory_ratio": max(each["peak_gb"] for each in found.values()) / theirs["peak_gb"],
        "seconds_per_50000_visits": quickest["step"] * 50_000 / 64,
    }
    print(json.dumps(ratios | found | {"plain": theirs, "threads": torch.get_num_threads()}))


if __name__ == "__main__":
    main()

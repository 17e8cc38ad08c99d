"""The two guarantees of the strict protocol, over seeded random cohorts."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch

from kgtool.data.cohort import Cohort
from kgtool.data.samples import samples_of
from kgtool.evaluation.problem import Problem
from kgtool.runs.training import train
from kgtool.training import TASKS
from kgtool.training.architectures import build_model
from kgtool.training.config import resolve
from tests.exports import TINY, make_export, random_patients, random_visits, visit

CASES = [("umls", "mmugl"), ("umls", "mmugl-paper"), ("icd-atc-co", "mmugl"), ("icd-atc", "mlp")]
BASELINES = [("icd-atc", model) for model in ("gbert", "gram", "med2vec", "mime", "retain")]
# Unseen in training: siblings and a parent of known codes, a new category, a neighbouring concept.
UNSEEN = {"diagnoses": ["428.7", "428", "401.83", "001.1"], "drugs": ["C07AZ", "A01AA"]}


def run(folder, patients, graph, model, protocol="strict", task=None):
    export = make_export(folder, patients, graph, protocol)
    return train(
        task, model=model, export=export.path, config=TINY, device="cpu", publish=False, home=folder
    )


def with_unseen(day):
    notes = [("N12", False, day), ("N13", True, day), ("A-first", False, day)]
    return visit(day, [*UNSEEN["diagnoses"], "428.1"], [*UNSEEN["drugs"], "C07AB"], notes)


def same_weights(first, second):
    pairs = [
        [safetensors.torch.load_file(r.path / f"{task}.safetensors") for r in (first, second)]
        for task in first.manifest["tasks"]
    ]
    return all(a.keys() == b.keys() and all(a[name].equal(b[name]) for name in a) for a, b in pairs)


@pytest.mark.parametrize(("seed", "case"), list(enumerate(CASES + BASELINES)))
def test_changing_test_patients_changes_no_weight(tmp_path, seed, case):
    patients, rng = random_patients(seed), np.random.default_rng(seed)
    changed = {
        id_: (split, [*random_visits(rng, 2), with_unseen(500)] if split == "test" else visits)
        for id_, (split, visits) in patients.items()
    } | {"a-new-first": ("test", [with_unseen(0), with_unseen(9)])}
    assert same_weights(run(tmp_path, patients, *case), run(tmp_path, changed, *case))


def test_under_the_paper_protocol_it_does(tmp_path):
    patients = random_patients(0)
    changed = patients | {"new": ("test", [with_unseen(0), with_unseen(9)])}
    runs = [
        run(tmp_path, each, "umls", "mmugl-paper", "paper", "heart-failure")
        for each in (patients, changed)
    ]
    assert not same_weights(*runs)


def rewrite_the_future(visits, position, task, rng):
    """Change all that comes after the moment at which ``task`` predicts the visit."""
    own = visits[position]
    moment = own["day"] + {"readmission": own["stay"], "length-of-stay": 1}.get(task, 0)
    kept = []
    for each in visits[: position + 1]:
        notes = [note for note in each["notes"] if note[2] <= moment]
        drugs = [drug for drug in each["drugs"] if drug[1] <= moment]
        later = moment + 0.001
        notes += [("N12", False, later), ("N11", True, later + 1)]
        kept.append(each | {"notes": notes, "drugs": [*drugs, ("C03AA", later), ("C07AZ", later)]})
    if task != "readmission":
        kept[-1]["stay"] = float(rng.uniform(2, 20))
    if task not in ("readmission", "medication"):
        kept[-1]["diagnoses"] = [*UNSEEN["diagnoses"], "486.1"]
    return [*kept, with_unseen(moment + 30), *random_visits(rng, 1, moment + 40)]


@pytest.mark.parametrize(
    ("seed", "case", "task"),
    [
        (seed, *each)
        for seed, each in enumerate([*product(CASES, TASKS), *zip(BASELINES, TASKS, strict=True)])
    ],
)
def test_changing_the_future_changes_no_prediction(tmp_path, seed, case, task):
    patients, rng = random_patients(seed, 40), np.random.default_rng(seed)
    held_out = {
        id_: int(rng.integers(1, len(v))) for id_, (split, v) in patients.items() if split == "test"
    }
    for id_ in held_out:  # an unseen code in the history, next to those that arrive later
        patients[id_][1][0]["diagnoses"] += ["428.8", "001.2"]
    changed = patients | {
        id_: ("test", rewrite_the_future(patients[id_][1], at, task, rng))
        for id_, at in held_out.items()
    }
    before, after = (
        run(tmp_path, each, *case, task=task).predictions for each in (patients, changed)
    )
    both = pd.merge(before, after, on=["visit", "label"])
    both = both[both["visit"].isin([f"{id_}-{at}" for id_, at in held_out.items()])]
    assert both["visit"].nunique() >= 3
    np.testing.assert_allclose(both["score_x"], both["score_y"], atol=1e-6)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(("graph", "model"), CASES)
def test_a_score_does_not_depend_on_the_batch(tmp_path, graph, model, task):
    patients = random_patients(5) | {"long": ("test", random_visits(np.random.default_rng(0), 12))}
    cohort = Cohort(make_export(tmp_path, patients, graph))
    problem = Problem(task, cohort, resolve(model, task, TINY))
    network = build_model(cohort, problem.target, problem.settings).eval()
    network.prepare()
    samples = problem.samples["test"]
    alone = [
        samples_of(cohort, problem.task, np.array([each])).batch(np.arange(1))
        for each in samples.visit
    ]
    with torch.no_grad():
        together = network(samples.batch(np.arange(len(samples))))
        torch.testing.assert_close(together, torch.cat([network(batch) for batch in alone]))
    assert together.std(0).max() > 1e-4

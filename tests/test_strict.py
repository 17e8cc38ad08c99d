"""The two guarantees of the strict protocol, for every model, task and input that is registered.

A model sees only batches and its graph. So the future is shown to change no batch, for each task;
and a batch is shown to be all that a score depends on, for each model.
"""

from itertools import cycle

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch

import kgtool
from kgtool.modalities import INPUTS, MODALITIES
from kgtool.tasks import TASKS
from kgtool.training.sources import preset_names
from kgtool.workspace import Workspace
from tests.exports import START, make_export, random_patients, random_visits, visit
from tests.problems import AtOneDay, built, problem_of, seen, tiny

GRAPHS = ("umls", "icd-atc-co", "icd-atc")
CASES = list(zip(preset_names(), cycle(GRAPHS), cycle(TASKS)))
CASES += [("mmugl", graph, task) for graph, task in zip(cycle(GRAPHS), TASKS)]
CASES += [(model, "umls", "medication") for model in ("rewired", "no-graph")]
CASES += [("mmugl", "umls", "diagnosis")]
CASES = [
    (model, graph, "diagnosis" if model == "last-visit" else task) for model, graph, task in CASES
]
# Unseen in training: siblings and a parent of known codes, a new category, a neighbouring concept.
UNSEEN = {
    "diagnoses": ["428.7", "428", "401.83", "001.1"],
    "drugs": ["C07AZ", "A01AA"],
    "procedures": ["36.9", "36", "01.1"],
    "labs": ["1.1", "1.9", "7.7"],
    "notes": ["N12", "N13", "A-first"],
}


def run(folder, patients, model, graph, task, protocol="strict"):
    export = make_export(folder, patients, graph, protocol)
    options = {"export": export.path, "device": "cpu", "publish": False, "home": folder}
    return kgtool.train(task, model=model, config=tiny(model), **options)


def tokens(name, keys, day):
    if name == "notes":
        return [(key, number % 2 == 1, day) for number, key in enumerate(keys)]
    if name == "labs":
        return [(key, 99.0, day) for key in keys]
    return list(keys) if MODALITIES[name].billed else [(key, day) for key in keys]


def with_unseen(day):
    own = {name: tokens(name, UNSEEN[name], day) for name in MODALITIES}
    own["diagnoses"].append("428.1")
    return visit(day, [], age=99, sex="X") | own


def same_weights(first, second):
    (task,) = first.manifest["tasks"]
    return all(
        a.keys() == b.keys() and all(a[name].equal(b[name]) for name in a)
        for file in (f"{task}.safetensors", f"{task}.fitted.safetensors")
        for a, b in [[safetensors.torch.load_file(each.path / file) for each in (first, second)]]
    )


def test_these_patients_have_every_input(tmp_path):
    shares = make_export(tmp_path, random_patients(0)).manifest["inputs"]
    assert list(shares) == list(INPUTS) and all(shares.values())


@pytest.mark.parametrize(("model", "graph", "task"), CASES)
def test_test_patients_change_no_weight_and_no_other_patients_score(tmp_path, model, graph, task):
    seed = CASES.index((model, graph, task))
    rng = np.random.default_rng(seed)
    patients = random_patients(seed)
    for _, visits in [each for each in patients.values() if each[0] == "validation"]:
        visits[0]["diagnoses"] += ["428.8", "001.2"]  # unseen, and next to those that arrive
    changed = {
        id_: (split, [*random_visits(rng, 2), with_unseen(500)] if split == "test" else visits)
        for id_, (split, visits) in patients.items()
    } | {"a-new-first": ("test", [with_unseen(0), with_unseen(9)])}
    runs = [run(tmp_path, each, model, graph, task) for each in (patients, changed)]
    assert same_weights(*runs)
    before, after = (each.predictions.query("split == 'validation'") for each in runs)
    both = pd.merge(before, after, on=["visit", "label"])
    assert len(both) == len(before) > 0
    np.testing.assert_allclose(both["score_x"], both["score_y"], atol=1e-6)


def test_under_the_paper_protocol_they_do(tmp_path):
    patients = random_patients(0)
    changed = patients | {"new": ("test", [with_unseen(0), with_unseen(9)])}
    case = "mmugl-paper", "umls", "heart-failure", "paper"
    assert not same_weights(*(run(tmp_path, each, *case) for each in (patients, changed)))


def rewrite_the_future(visits, position, moment, uncut, rng):
    """Change all that comes after the ``moment``, in days, at which a visit is predicted."""
    later = moment + 0.001
    kept = []
    for each in visits[: position + 1]:
        each = dict(each)
        is_open = each["day"] + each["stay"] > later
        for name, modality in MODALITIES.items():
            if not modality.billed:
                known = [token for token in each[name] if token[-1] <= moment + 1e-5]
                each[name] = known + tokens(name, UNSEEN[name], later)
            elif is_open and name not in uncut:
                each[name] = UNSEEN[name]
        if is_open:
            each |= {"stay": later - each["day"] + rng.uniform(1, 20), "died": not each["died"]}
        kept.append(each | {"death": later + 40})
    return [*kept, with_unseen(moment + 30), *random_visits(rng, 1, moment + 40)]


VARIANTS = [(name, {}) for name in (*TASKS, AtOneDay.name)]
VARIANTS += [("mortality", {"horizon_days": 90}), ("heart-failure", {"observation_days": 60})]
VARIANTS += [("condition", {"horizon_days": 90}), ("condition", {"first_onset": True})]


def condition_file(folder):
    Workspace(folder).folder("exports")  # before it holds anything else
    (folder / "condition.toml").write_text('codes = ["ICD9CM:486.1", "ICD9CM:001"]')
    return folder / "condition.toml"


def label_file(folder, patients, labels, rng):
    """A row at a random time for each patient. Returns the file, and those times in days."""
    Workspace(folder).folder("exports")
    days = {
        id_: round(rng.uniform(visits[0]["day"], visits[-1]["day"] + 5) * 24 + 1) / 24
        for id_, (_, visits) in patients.items()
    }
    times = [pd.Timestamp(START) + pd.Timedelta(hours=round(day * 24)) for day in days.values()]
    rows = {"patient": list(days), "prediction_time": times, "label": rng.choice(labels, len(days))}
    pd.DataFrame(rows).to_csv(folder / "outcome.csv", index=False)
    return folder / "outcome.csv", days


@pytest.mark.parametrize("labels", [[0, 1], ["a", "b", "c"], ["a", "a;b", "c"], None])
def test_test_patients_and_their_labels_change_no_weight_or_calibration(tmp_path, labels):
    rng = np.random.default_rng(0)
    patients = random_patients(2, 40)
    task = label_file(tmp_path, patients, labels, rng)[0] if labels else condition_file(tmp_path)
    before = run(tmp_path, patients, "mmugl", "umls", task)
    tested = [id_ for id_, (split, _) in patients.items() if split == "test"]
    changed = patients | {id_: ("test", [with_unseen(0), with_unseen(9)]) for id_ in tested}
    if labels:
        rows = pd.read_csv(task, dtype=str)
        rows.loc[rows["patient"].isin(tested), "label"] = rng.choice(
            ["A", "0", "new;x"], len(tested)
        )
        rows.to_csv(task, index=False)
    after = run(tmp_path, changed, "mmugl", "umls", task)
    assert before.path != after.path and same_weights(before, after)
    assert "slope" in safetensors.torch.load_file(next(after.path.glob("*.fitted.safetensors")))


@pytest.mark.parametrize("protocol", ["strict", "paper"])
@pytest.mark.parametrize("seed", range(3))
def test_the_future_changes_no_batch_of_a_label_file(tmp_path, seed, protocol):
    rng = np.random.default_rng(seed)
    patients = random_patients(seed, 60)
    file, days = label_file(tmp_path, patients, [0, 1], rng)
    changed = dict(patients)
    ids = []
    for patient, (split, visits) in patients.items():
        if split == "test" and visits[-1].get("death", np.inf) > days[patient]:
            position = sum(each["day"] <= days[patient] for each in visits) - 1
            changed[patient] = split, rewrite_the_future(visits, position, days[patient], (), rng)
            ids.append(f"{patient}-{position}")
    exports = [make_export(tmp_path, each, protocol=protocol) for each in (patients, changed)]
    before, after = (seen(problem_of(export, "mmugl", file), ids) for export in exports)
    assert len(ids) > 5 and before == after


@pytest.mark.parametrize("model", ["mmugl", "mime"])  # with every input, and with links
@pytest.mark.parametrize(("task", "options"), VARIANTS)
def test_the_future_changes_no_batch(tmp_path, monkeypatch, task, options, model):
    monkeypatch.setitem(TASKS, AtOneDay.name, AtOneDay)
    rng = np.random.default_rng(0)
    patients = random_patients(1, 60)
    task = condition_file(tmp_path) if task == "condition" else task
    before = problem_of(make_export(tmp_path, patients), model, task, options)
    timing = before.question.timing
    assert timing.uncut == (("diagnoses",) if task == "medication" else ())
    changed = dict(patients)
    ids = {}
    for row in np.flatnonzero(before.question.predictable & (before.cohort.split == "test")):
        id_ = before.cohort.visits["visit"][row].as_py()
        patient, position = id_.split("-")
        if patient not in ids or rng.random() < 0.5:
            moment = (timing.time[row] - pd.Timestamp(START).timestamp()) / 86_400
            visits = rewrite_the_future(
                patients[patient][1], int(position), moment, timing.uncut, rng
            )
            changed[patient] = "test", visits
            ids[patient] = id_
    after = problem_of(make_export(tmp_path, changed), model, task, options)
    assert len(ids) > 5 and seen(before, ids.values()) == seen(after, ids.values())


@pytest.mark.parametrize(("stay", "shown"), [(3, 0), (0.5, 1), (-0.5, 0)])
@pytest.mark.parametrize("protocol", ["strict", "paper"])
def test_a_task_at_24_hours_sees_the_codes_only_of_a_stay_that_is_over(
    tmp_path, monkeypatch, protocol, stay, shown
):
    monkeypatch.setitem(TASKS, AtOneDay.name, AtOneDay)
    patients = {"a": ("train", [visit(0, ["428.0"], stay=stay, procedures=["36.1"])])}
    problem = problem_of(make_export(tmp_path, patients, protocol=protocol), "mmugl", AtOneDay.name)
    bags = problem.samples["train"].batch(np.arange(1)).visits.codes
    assert [len(bags[name].index) for name in ("diagnoses", "procedures")] == [shown, shown]


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(("graph", "model"), [("umls", "mmugl"), ("icd-atc-co", "mmugl-paper")])
def test_a_score_does_not_depend_on_the_batch(tmp_path, graph, model, task):
    patients = random_patients(5) | {"long": ("test", random_visits(np.random.default_rng(0), 12))}
    problem, network = built(make_export(tmp_path, patients, graph), model, task, tiny(model))
    network.prepare()
    samples = problem.samples["test"]
    alone = [samples.batch(row) for row in np.arange(len(samples))[:, None]]
    together = network.predict_logits(samples.batch(np.arange(len(samples))))
    torch.testing.assert_close(together, torch.cat([network.predict_logits(b) for b in alone]))
    assert together.std(0).max() > 1e-4

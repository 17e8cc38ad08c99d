import importlib
import pkgutil

import numpy as np
import pytest

import kgtool.tasks
from kgtool import KgtoolError, Task, train
from kgtool.cli.learning import TASK_HELP
from kgtool.tasks import TASKS
from kgtool.tasks.condition import Condition
from tests.exports import make_export, random_patients, visit
from tests.problems import problem_of, tiny

DX = ["401.1"]


def problem(folder, task, patients, protocol="strict", config=None, **about):
    patients = {
        id_: each if isinstance(each, tuple) else ("train", each) for id_, each in patients.items()
    }
    export = make_export(folder, patients, protocol=protocol, **about)
    return problem_of(export, "mmugl-paper", task, config or {})


def labels(problem, split="train"):
    samples = problem.samples[split]
    ids = problem.cohort.visits["visit"].take(samples.visit).to_pylist()
    truth = samples.truth(np.arange(len(samples))).numpy()
    return {
        id_: [problem.labels.names[i] for i in np.flatnonzero(row)]
        for id_, row in zip(ids, truth, strict=True)
    }


def positives(problem):
    return {id_: bool(true) for id_, true in labels(problem).items()}


STAYS = {
    "back": [visit(0, DX, stay=24), visit(29, DX)],
    "once": [visit(0, DX, death=10)],
    "died": [visit(0, DX), visit(50, DX, died=True)],
    "donor": [visit(0, DX), visit(4, DX, flags=["organ-donor"])],
    "overlap": [visit(0, DX, flags=["overlap"]), visit(1, DX, flags=["overlap"])],
}


def test_strict_readmission_counts_from_discharge_and_accounts_for_every_stay(tmp_path):
    found = problem(tmp_path, "readmission", STAYS, config={"horizon_days": 15})
    assert positives(found) == {
        "back-0": True,
        "back-1": False,
        "once-0": False,
        "died-0": False,
        "donor-0": False,
    }
    left_out, noted = found.counts()
    assert left_out == {
        "not a hospital stay": 0,
        "organ donor": 1,
        "died in the stay": 1,
        "before the birth": 0,
        "after the death": 0,
        "no discharge time": 0,
        "overlapping stay": 2,
        "discharge before admission": 0,
    }
    assert noted == {"deaths within the horizon": 1}


@pytest.mark.parametrize("protocol", ["strict", "paper"])
def test_a_stay_without_a_discharge_is_left_out_and_counted(tmp_path, protocol):
    stays = {"a": [visit(0, DX), visit(9, DX, stay=None), visit(60, DX), visit(99, DX)]}
    for task in ("length-of-stay", "readmission"):
        found = problem(tmp_path, task, stays, protocol)
        assert found.counts()[0]["no discharge time"] == 1
        assert "a-1" not in labels(found)
    assert positives(found)["a-0"] and found.samples["train"].length[1] == 2


def test_a_visit_after_the_death_is_no_sample_and_no_readmission(tmp_path):
    stays = {"a": [visit(0, DX), visit(9, DX, flags=["after-death"])]}
    assert positives(problem(tmp_path, "readmission", stays)) == {"a-0": False}
    assert labels(problem(tmp_path, "diagnosis", stays)) == {}


def test_paper_readmission_needs_a_next_visit(tmp_path):
    found = problem(tmp_path, "readmission", STAYS, "paper")
    assert positives(found) == {"back-0": True, "died-0": False, "donor-0": True, "overlap-0": True}


@pytest.mark.parametrize("protocol", ["strict", "paper"])
def test_length_of_stay_classes(tmp_path, protocol):
    days = {"a": -0.4, "b": 0.9, "c": 1.5, "d": 7.9, "e": 8, "f": 14.9, "g": 15}
    found = problem(
        tmp_path,
        "length-of-stay",
        {id_: [visit(0, DX, stay=stay)] for id_, stay in days.items()},
        protocol,
    )
    expected = {
        "c-0": ["1 day"],
        "d-0": ["7 days"],
        "e-0": ["8-14 days"],
        "f-0": ["8-14 days"],
        "g-0": ["over 14 days"],
    }
    assert labels(found) == expected | ({"b-0": ["under 1 day"]} if protocol == "paper" else {})


@pytest.mark.parametrize(("protocol", "seen"), [("strict", [0, 0, 1]), ("paper", [1, 1, 2])])
def test_what_length_of_stay_sees_of_its_own_stay(tmp_path, protocol, seen):
    own = visit(0, DX, ["C07AB"], [("N1", False, 0.5), ("N2", False, 3)])
    samples = problem(tmp_path, "length-of-stay", {"a": [own]}, protocol).samples["train"]
    assert samples.views[samples.current[0], 1:].tolist() == seen


def test_heart_failure_is_428_or_i50(tmp_path):
    codes = ["401.1", "ICD10CM:I50.9", "428.0", "ICD10CM:I42.8"]
    found = problem(
        tmp_path, "heart-failure", {"a": [visit(10 * i, [code]) for i, code in enumerate(codes)]}
    )
    assert positives(found) == {"a-1": True, "a-2": True, "a-3": False}
    assert found.subgroups["new onset"].tolist() == [True, True, False, False]


@pytest.mark.parametrize(("protocol", "scored"), [("strict", ["b-1", "b-2"]), ("paper", ["b-2"])])
def test_the_paper_scores_last_visits_only(tmp_path, protocol, scored):
    visits = [visit(10 * i, DX) for i in range(3)]
    found = problem(tmp_path, "diagnosis", {"a": visits, "b": ("test", visits)}, protocol)
    assert (list(labels(found)), list(labels(found, "test"))) == (["a-1", "a-2"], scored)


@pytest.mark.parametrize("first_day", [False, True])
def test_medication_labels_cover_the_stay_or_its_first_day(tmp_path, first_day):
    visits = [visit(0, DX), visit(10, DX, [("C07AB", 10.5), ("C03AA", 12)])]
    found = problem(tmp_path, "medication", {"a": visits}, config={"first_day_drugs": first_day})
    assert labels(found) == {"a-1": ["ATC:C03AA", "ATC:C07AB"][first_day:]}


@pytest.mark.parametrize(("order", "lengths"), [("time", [0, 1, 2]), ("file", [2, 2, 2])])
def test_every_visit_changes_training_alone(tmp_path, order, lengths):
    visits = [visit(10 * i, DX, ["C07AB"]) for i in range(3)]
    found = problem(
        tmp_path,
        "medication",
        {"a": visits, "b": ("test", visits)},
        config={"every_visit": True},
        order=order,
    )
    assert [found.samples[split].length.tolist() for split in ("train", "test")] == [
        lengths,
        [1, 2],
    ]


def test_unsupported_tasks_are_skipped_with_the_reason(tmp_path):
    make_export(tmp_path, random_patients(0), orders={"coded": 100, "mapped": 49}, dataset="gbert")
    run = train(model="frequency", home=tmp_path)
    assert list(run.manifest["tasks"]) == ["diagnosis", "heart-failure"]
    assert "medication was skipped: only 49 of 100 coded drug orders" in str(run)
    with pytest.raises(KgtoolError, match="cannot support readmission: gbert lacks"):
        train("readmission", home=tmp_path)


@pytest.mark.parametrize("model", ["mmugl", "mmugl-paper", "mlp"])
def test_a_tiny_cohort_without_drugs_or_held_out_patients_trains(tmp_path, model):
    make_export(
        tmp_path,
        {"a": ("train", [visit(0, DX), visit(9, DX, stay=5)])},
        "icd-atc-co",
        orders={"coded": 0, "mapped": 0},
    )
    run = train(model=model, config=tiny(model), home=tmp_path)
    assert list(run.manifest["skipped"]) == ["medication", "heart-failure", "mortality"]
    assert run.metrics["value"].isna().all() and "undefined" in str(run)


DEATHS = {
    "lived": [visit(0, DX)],
    "died": [visit(0, DX, stay=4, died=True, death=4.3)],
    "at-once": [visit(0, DX, stay=0.5, died=True, death=0.5)],
    "signed-out-late": [visit(0, DX, stay=1.2, died=True, death=0.9)],
    "dated": [visit(0.2, DX, stay=1.6, died=True, death=1)],  # some time on the second day
    "soon-after": [visit(0, DX, death=20)],
    "long-after": [visit(0, DX, death=200)],
    "open": [visit(0, DX, stay=None)],
    "donor": [visit(0, DX, died=True, flags=["organ-donor"])],
}


@pytest.mark.parametrize("protocol", ["strict", "paper"])
def test_mortality_in_the_stay_is_predicted_for_those_alive_at_24_hours(tmp_path, protocol):
    found = problem(tmp_path, "mortality", DEATHS, protocol)
    alive = dict.fromkeys(["lived-0", "soon-after-0", "long-after-0"], False)
    assert positives(found) == alive | {"died-0": True, "dated-0": True}
    assert {reason: count for reason, count in found.counts()[0].items() if count} == {
        "organ donor": 1,
        "over within 24 hours": 1,
        "died within 24 hours": 1,
        "no discharge time": 1,
    }
    predictable = found.cohort.visits["patient"].filter(found.question.predictable).to_pylist()
    assert "open" in predictable and "at-once" not in predictable


def test_mortality_with_a_horizon_counts_from_a_live_discharge(tmp_path):
    found = problem(tmp_path, "mortality", DEATHS, config={"horizon_days": 30})
    assert positives(found) == {"lived-0": False, "soon-after-0": True, "long-after-0": False}
    assert found.counts()[0]["died in the stay"] == 4 and found.caveats


def test_every_task_of_the_package_is_registered():
    for module in pkgutil.iter_modules(kgtool.tasks.__path__):
        importlib.import_module(f"kgtool.tasks.{module.name}")
    classes = [*Task.__subclasses__(), *Condition.__subclasses__()]
    own = {task for task in classes if task.__module__.startswith("kgtool.")}
    assert {task for task in own if hasattr(task, "name") and not task.definition} == {
        *TASKS.values()
    }
    assert all(name in TASK_HELP for name in TASKS)


def test_only_hospital_stays_are_samples_and_readmissions(tmp_path):
    clinic = {"stay": 0, "flags": ["outpatient"]}
    visits = [visit(0, ["401.1"]), visit(5, ["401.1"], **clinic), visit(90, ["401.1"])]
    export = make_export(tmp_path, {"a": ("train", [*visits, visit(95, ["401.1"])])})
    for task in ("readmission", "length-of-stay", "mortality"):
        assert problem_of(export, "mlp", task).samples["train"].visit.tolist() == [0, 2, 3]
    truth = problem_of(export, "mlp", "readmission").labels.truth.toarray()[:, 0]
    assert truth[[0, 2, 3]].tolist() == [False, True, False]


def test_a_history_starts_again_with_each_episode(tmp_path):
    visits = [visit(day, ["401.1"]) for day in (0, 10)]
    visits += [visit(20, ["401.1"], flags=["new-episode"]), visit(30, ["401.1"])]
    export = make_export(tmp_path, {"a": ("train", visits)}, dataset="eicu")
    assert problem_of(export, "mlp", "mortality").samples["train"].length.tolist() == [0, 1, 0, 1]

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import brier_score_loss, roc_auc_score

import kgtool
from kgtool.errors import KgtoolError
from kgtool.runs.task_files import chosen_tasks, read_label_table, tasks_of_run
from tests.exports import START, make_export, random_patients, visit
from tests.problems import problem_of, tiny

HEADER = "patient,prediction_time,label\n"
PATIENTS = {
    "1": ("train", [visit(10, ["250.0"], [("C03AA", 10.5), ("C07AA", 12)]), visit(50, ["428.0"])]),
    "2": ("train", [visit(10, ["401.0"], death=20)]),
    "3": ("train", [visit(10, ["401.0"], stay=None)]),
    "4": ("test", [visit(10, ["401.0"])]),
}


def at(day):
    return START + timedelta(days=day)


def problem(folder, text, patients=PATIENTS, **about):
    (folder / "outcome.csv").write_text(text)
    return problem_of(
        make_export(folder / "home", patients, **about), "mmugl", folder / "outcome.csv"
    )


def tokens_seen(found):
    samples = found.samples["train"]
    keys = found.inputs.model_graph.graph.codes["key"].str.partition(":")[2].to_numpy()
    batches = [samples.batch(np.array([row])) for row in range(len(samples))]
    return [{keys[i] for bags in b.visits.codes.values() for i in bags.index} for b in batches]


def test_a_sample_sees_what_was_known_at_its_time(tmp_path):
    days = [10.25, 10.5, 12.5, 13, 30, 51, 400]
    found = problem(
        tmp_path, HEADER + "".join(f"1,{at(day)},{day > 20}\n" for day in reversed(days))
    )
    first = {"C03AA", "C07AA", "250.0"}
    assert tokens_seen(found) == [
        set(),
        {"C03AA"},
        first - {"250.0"},
        *[first] * 3,
        first | {"428.0"},
    ]
    assert found.samples["train"].truth(np.arange(7))[:, 0].tolist() == [0] * 4 + [1] * 3


def test_a_stay_that_goes_on_is_seen_from_a_visit_within_it(tmp_path):
    visits = [
        visit(0, ["250.0"], [("C03AA", 1), ("C07AA", 8)], stay=9),
        visit(2, ["428.0"], stay=1),
    ]
    found = problem(tmp_path, f"{HEADER}1,{at(5)},1\n", {"1": ("train", visits)})
    assert tokens_seen(found) == [{"C03AA", "428.0"}]


@pytest.mark.parametrize(("dates_only", "shown"), [(True, {"250.0", "428.0"}), (False, {"250.0"})])
def test_a_date_includes_its_own_day_only_where_the_data_has_no_clocks(tmp_path, dates_only, shown):
    visits = [visit(day - 1 / 86_400, [code], stay=0) for day, code in ((1, "250.0"), (6, "428.0"))]
    text = f"{HEADER}1,{at(5).date()},1\n"
    found = problem(tmp_path, text, {"1": ("train", visits)}, dates_only=dates_only)
    assert tokens_seen(found) == [shown]


def test_a_visit_stands_for_its_discharge(tmp_path):
    found = problem(tmp_path, "patient,visit,label\n1,1-0,1\n2,1-1,0\n3,3-0,1\n2,nope,1\n2,2-0,0\n")
    assert tokens_seen(found) == [{"C03AA", "C07AA", "250.0"}, {"401.0"}]
    assert found.labels.dropped == {"unknown visit": 2, "no discharge time": 1}


def test_in_file_order_a_training_sample_sees_no_later_visit(tmp_path):
    found = problem(tmp_path, "patient,visit,label\n1,1-0,1\n", order="file")
    assert tokens_seen(found) == [{"C03AA", "C07AA", "250.0"}]


def test_every_row_gives_a_sample_or_is_counted(tmp_path):
    rows = [
        f"1,{at(20)},1",
        f"1,{at(20)},1",
        f"1,{at(9)},0",
        f"9,{at(20)},0",
        f",{at(20)},0",
        "1,,0",
    ]
    rows += [
        f"2,{at(15)},",
        f"2,{at(22)},0",
        f"3,{at(15)},0",
        f"4,{at(15)},maybe",
        f"4,{at(16)},NO",
    ]
    found = problem(tmp_path, HEADER + "\n".join(rows))
    reasons = [
        "repeats another row",
        "before the patient's first record",
        "unknown patient",
        "no id",
    ]
    reasons += ["no prediction time", "no label", "predicted after the death"]
    reasons += ["a label that no training patient has"]
    assert {reason: n for reason, n in found.counts()[0].items() if n} == dict.fromkeys(reasons, 1)
    assert [len(each) for each in found.samples.values()] == [2, 0, 1]


@pytest.mark.parametrize(
    ("columns", "cells", "output", "names", "truth"),
    [
        ("label", ["True", "no", "1.0"], "binary", ["outcome"], [[1], [0], [1]]),
        ("died", ["1", "0", "0"], "binary", ["outcome"], [[1], [0], [0]]),
        ("label,note", ["1,a", "0,b", "0,c"], "binary", ["outcome"], [[1], [0], [0]]),
        ("label", ["10", "2", "10"], "multiclass", ["2", "10"], [[0, 1], [1, 0], [0, 1]]),
        ("label", ["None", "mild", "Mild"], "multiclass", ["Mild", "None"], [[0, 1], [1, 0], [1, 0]]),
        ("label", ["b; a", "", "a"], "multilabel", ["a", "b"], [[1, 1], [0, 0], [1, 0]]),
        ("labels", ["b", "", "a"], "multilabel", ["a", "b"], [[0, 1], [0, 0], [1, 0]]),
        ("label", ["\"['b', 'a']\"", "[]", "['a']"], "multilabel", ["a", "b"], [[1, 1], [0, 0], [1, 0]]),
        ("Sepsis,AKI", ["1,1", "0,0", "0,1"], "multilabel", ["aki", "sepsis"], [[1, 1], [0, 0], [1, 0]]),
    ],
)  # fmt: skip
def test_the_training_rows_decide_the_kind_of_labels(
    tmp_path, columns, cells, output, names, truth
):
    rows = [f"{patient},{at(15)},{cell}" for patient, cell in zip("123", cells, strict=True)]
    found = problem(tmp_path, "\n".join([f"patient,prediction_time,{columns}", *rows]))
    assert (found.labels.output, found.labels.names) == (output, names)
    assert found.samples["train"].truth(np.arange(3)).tolist() == truth


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{HEADER}1,{at(20)},1\n1,{at(20)},0", "contradict each other in 1 rows, as for patient 1"),
        (f"{HEADER}1,{at(20)},1\n2,{at(15)},1", "all 2 training samples have the same label"),
        (f"{HEADER}1,{at(20)},a\n2,{at(15)},a", "all 2 training samples have the same label"),
        (f"{HEADER}7,{at(20)},1\n1,{at(2)},1", "unknown patient 1; before the patient's first record 1"),
        (f"{HEADER}1,{at(20)},1\n2,{at(15)},0\n3,{at(15)},ye", "yes or no, but 1 training rows have 'ye'"),
        (HEADER + "".join(f"1,{at(20 + n)},{n}.5\n" for n in range(30)), "has measurements"),
        (HEADER, "has no rows"),
        ("patient,label\n1,1", "needs the columns patient and prediction_time, or visit"),
        (f"patient,prediction_time\n1,{at(20)}", "needs the column label"),
        (f"patient,prediction_time,a,b\n1,{at(20)},1,7", "b has '7'"),
        (f"{HEADER}1,soon,1", "has the time 'soon'"),
    ],
)  # fmt: skip
def test_a_file_that_cannot_be_learned_from_is_refused(tmp_path, text, message):
    (tmp_path / "outcome.csv").write_text(text)
    export = make_export(tmp_path / "home", PATIENTS).path
    with pytest.raises(KgtoolError, match=message):
        kgtool.train(
            tmp_path / "outcome.csv", model="frequency", export=export, home=tmp_path / "home"
        )


def test_other_spellings_and_meds_shards_give_the_same_rows(tmp_path):
    (tmp_path / "a.csv").write_text(f"{HEADER}1,2100-01-21,1\n2,2100-01-16 08:30,0\n")
    (tmp_path / "b.csv").write_text(
        "My labels\nLabel;SUBJECT_ID;Prediction Time\n0;2.0;16.01.2100 08:30\n;;\n1;1;21.01.2100\n"
    )
    clean = read_label_table(tmp_path / "a.csv")
    assert read_label_table(tmp_path / "b.csv").fingerprint == clean.fingerprint
    times = [datetime(2100, 1, 21), datetime(2100, 1, 16, 8, 30)]
    meds = pa.table(
        {"subject_id": [1, 2], "prediction_time": times, "boolean_value": [True, False]}
    )
    for shard, part in {"train": meds[:1], "tuning": meds[:0], "held_out": meds[1:]}.items():
        (tmp_path / "Death 30d" / shard).mkdir(parents=True)
        pq.write_table(part, tmp_path / "Death 30d" / shard / "0.parquet")
    ((name, task),) = chosen_tasks(tmp_path / "Death 30d").items()
    assert name == "death-30d" and task.table.rows["label"].tolist() == ["true", "false"]
    assert task.table.rows[["patient", "time"]].equals(clean.rows[["patient", "time"]])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A file named as a built-in task, with two rows in each first visit."""
    folder = tmp_path_factory.mktemp("labels")
    patients = {str(int(id_[1:]) + 1): each for id_, each in random_patients(0, 120).items()}
    rows = [
        (id_, at(visits[0]["day"] + later).replace(microsecond=0), visits[0]["sex"] == "F")
        for id_, (_, visits) in patients.items()
        for later in (0.1, 0.2)
    ]
    labels = pd.DataFrame(rows, columns=["patient", "prediction_time", "label"])
    labels.to_csv(file := folder / "mortality.csv", index=False)
    export = make_export(folder / "home", patients)
    epochs = []
    config = tiny("mmugl", {"backbone": {"enabled": True}})
    config["task"] = {"mortality": {"fine_tuning": {"epochs": 3, "select": "metric"}}}
    run = kgtool.train(file, config=config, callback=epochs.append, home=folder / "home")
    return run, labels, export, epochs, file


def test_predictions_keep_their_times_and_go_out_as_meds(trained, tmp_path):
    run, labels, *_ = trained
    test = run.predictions.query("split == 'test'").merge(labels, on=["patient", "prediction_time"])
    assert len(test) == 48 and test["truth"].equals(test["label_y"])
    table = pq.read_table(kgtool.write_meds(tmp_path / "meds.parquet", run=run.path).path)
    assert [str(each) for each in table.schema.types] == [
        "int64",
        "timestamp[us]",
        "bool",
        "bool",
        "float",
    ]
    assert set(table["subject_id"].to_pylist()) == set(test["patient"].astype(int))
    scores = table["boolean_value"], table["predicted_boolean_probability"]
    with pytest.raises(KgtoolError, match="Name another file"):
        kgtool.write_meds(run.path / "predictions.parquet", run=run.path)
    reported = run.metrics.query("split == 'test'").set_index("metric")["value"]
    assert reported["auroc"] == pytest.approx(roc_auc_score(*map(np.asarray, scores)))
    assert reported["brier"] == pytest.approx(brier_score_loss(*map(np.asarray, scores)))


def test_a_meds_folder_with_a_tasks_very_name_gives_its_labels(trained, tmp_path, monkeypatch):
    run, labels, *_ = trained
    monkeypatch.chdir(tmp_path)
    assert tasks_of_run(run, "mortality", needs_labels=True) == {"mortality": None}
    (tmp_path / "mortality").mkdir()
    labels[:3].to_parquet(tmp_path / "mortality" / "0.parquet")
    assert len(tasks_of_run(run, "mortality", needs_labels=True)["mortality"].rows) == 3
    assert tasks_of_run(run, None, needs_labels=True) == {"mortality": None}


def test_the_callback_hears_every_epoch_and_can_end_a_training(trained):
    run, _, export, epochs, file = trained
    stages = [("pretraining", 1), *(("mortality", number) for number in (1, 2, 3))]
    assert [(each.stage, each.epoch) for each in epochs] == stages
    recorded = run.manifest["tasks"]["mortality"]["epochs"]
    assert [each.validation_score for each in epochs[1:]] == [-e["validation"] for e in recorded]
    assert epochs[0].validation_loss > 0
    home = export.path.parents[1]
    with pytest.raises(ZeroDivisionError):
        kgtool.train(file, model="logistic", callback=lambda _: 1 / 0, home=home)
    assert len(kgtool.list_runs(home)) == 1


def test_the_report_needs_the_runs_labels_but_not_the_file(trained):
    run, _, export, *_ = trained
    assert (
        "By subgroup" in kgtool.write_report(run.path, home=export.path.parents[1]).path.read_text()
    )
    (run.path / "mortality.labels.parquet").unlink()
    assert (
        "need the run"
        in kgtool.write_report(run.path, home=export.path.parents[1]).path.read_text()
    )


def test_hetero_data_has_the_labels_and_only_what_each_sample_may_see(tmp_path):
    export = make_export(tmp_path / "home", PATIENTS)
    (tmp_path / "y.csv").write_text(f"{HEADER}1,{at(11)},0\n1,{at(51)},1\n4,{at(20)},1\n")
    data = export.to_hetero_data(tmp_path / "y.csv")
    assert data.validate() and data["sample"].y[:, 0].tolist() == [0, 1, 1]
    assert data["sample"].test_mask.tolist() == [False, False, True]
    names = [set(), set(), set()]
    for how, what in [(a, b) for a in ("before", "current") for b in ("diagnosed", "prescribed")]:
        for seen, sample in data["visit", how, "sample"].edge_index.T.tolist():
            visits, concepts = data["visit", what, "concept"].edge_index
            names[sample] |= {
                data["concept"].key[i].rpartition(":")[2] for i in concepts[visits == seen]
            }
    assert names == [{"C03AA"}, {"C03AA", "C07AA", "250.0"}, {"401.0"}]
    assert export.to_hetero_data("length-of-stay")["sample"].y.tolist() == [3, 3, 3, 3]

"""A user's own model and task, as the manual shows them. The data is generated."""

import json
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
import torch
from click.testing import CliRunner
from sklearn.metrics import roc_auc_score

import kgtool
from kgtool import KgtoolError, Labels
from kgtool.cli import main
from kgtool.models.model import Estimator
from kgtool.models.options import ModelOptions
from kgtool.tasks import TASKS
from kgtool.training.architectures import ARCHITECTURES
from tests.exports import make_export, random_patients, visit
from tests.test_docs import blocks

# The example of the first release's manual, which has to go on working.
RELEASED = """
import torch
from torch import nn

import kgtool
from kgtool.models.model import Model
from kgtool.models.recurrent import sum_of_codes


class BagOfCodes(Model):
    def __init__(self, cohort, target, settings):
        super().__init__()
        width = settings.backbone.width
        self.codes = nn.Parameter(0.01 * torch.randn(cohort.vocabulary.known, width))
        self.past, self.now = nn.Linear(width, target.labels), nn.Linear(width, target.labels)

    def forward(self, batch):
        assert batch.visits.notes is not None
        visits = sum_of_codes(self.codes, batch.visits).relu()
        logits = self.past(batch.history_mean(visits))
        return logits if batch.current is None else logits + self.now(visits[batch.current])


kgtool.register_architecture("bag-of-codes", BagOfCodes)
with open("bag.toml", "w") as file:
    file.write('base = "mlp"\\narchitecture = "bag-of-codes"\\n')

table = kgtool.compare(["frequency", "bag.toml"], tasks="heart-failure", seeds=1)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Patients with heart failure stay long. What a test registers or imports is removed again."""
    patients = {}
    for number in range(120):
        ill = number % 2
        own = [["401.1", *["428.0"] * ill], [], [("N1", False, 0)]]
        visits = [visit(day, *own, stay=9 if ill and day else 3) for day in (0, 20)]
        patients[f"p{number}"] = ("train", "validation", "test")[number % 3], visits
    make_export(tmp_path / "home", patients)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KGTOOL_HOME", str(tmp_path / "home"))
    model, task = blocks("extending", "python")
    (tmp_path / "bag.py").write_text(model)
    (tmp_path / "stays.py").write_text(task)
    (tmp_path / "wide.toml").write_text(blocks("extending", "toml")[0])
    before = [(table, dict(table)) for table in (TASKS, ARCHITECTURES)]
    yield tmp_path
    for table, content in before:
        table.clear()
        table.update(content)
    forget_modules()


def forget_modules():
    for name in ("bag", "stays"):
        sys.modules.pop(name, None)


def command(line):
    result = CliRunner().invoke(main, [*shlex.split(line), "--json"], catch_exceptions=False)
    return json.loads(result.stdout) if result.exit_code == 0 else result.stderr


def auroc(metrics):
    return next(r["value"] for r in metrics if (r["split"], r["metric"]) == ("test", "auroc"))


def test_the_commands_of_the_manual():
    path = list(sys.path)
    lines = re.findall(r"^kgtool (.*)", "".join(blocks("extending", "sh")), re.MULTILINE)
    model, table, task = map(command, lines[:3])
    assert auroc(model["manifest"]["metrics"]) == auroc(task["manifest"]["metrics"]) == 1
    assert model["manifest"]["settings"]["heart-failure"]["width"] == 128
    assert [row["mean"] for row in table if row["metric"] == "auroc"] == [0.5, 1]
    del TASKS["long-stay"]  # as in a new process
    forget_modules()
    assert "ROC" in Path(command(lines[3])["path"]).read_text()
    assert sys.path == path


def test_the_first_releases_example_still_runs():
    exec(RELEASED, names := {})
    assert [row.mean for row in names["table"] if row.metric == "auroc"] == [0.5, 1]


def test_a_module_is_found_beside_its_settings_file(folder, monkeypatch):
    monkeypatch.chdir(folder / "home")
    assert auroc(command("train --model ../wide.toml --task heart-failure")["manifest"]["metrics"])
    forget_modules()
    assert "there is no module bag. Run kgtool in the folder" in command("report")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--model bag:Missing", "bag has no class Missing that is a kgtool.models.model.Estimator"),
        ("--model os:system", "os has no class system"),
        ("--task bag:BagOfCodes", "that is a kgtool.tasks.task.Task"),
        ("--task long-stay", "no task named long-stay. Choose from: medication"),
        (
            "--model bag:BagOfCodes --config depth.toml",
            "backbone.depth is not read by bag:BagOfCodes",
        ),
        (
            "--model bag:BagOfCodes --config width.toml",
            "width should be a valid integer, not 'wide'",
        ),
    ],
)
def test_mistakes_are_named(folder, line, message):
    (folder / "depth.toml").write_text("backbone.depth = 1")
    (folder / "width.toml").write_text('width = "wide"')
    assert message in command(f"train {line}")


def test_a_tasks_options_and_code_are_part_of_its_run(folder):
    def run(**config):
        return kgtool.train("stays:LongStay", model="frequency", config=config)

    first = run()
    assert run().path == first.path
    assert run(days=5).manifest["tasks"]["long-stay"]["labels"] == ["over 5 days"]
    (folder / "stays.py").write_text(
        (folder / "stays.py").read_text().replace("2 * DAY", "DAY // 2")
    )
    forget_modules()
    assert run().path != first.path


def a_task(labels, **members):
    members = {"name": "mine", "prediction_time": lambda self, cohort: cohort.admitted} | members
    body = members | {"labels": lambda self, cohort: labels(cohort), "__module__": "__main__"}
    return kgtool.register_task(type("Mine", (kgtool.Task,), body))


def test_auroc_counts_every_score_past_a_thousand_labels(folder):
    """Most labels are so rare that their scores are far down, and under every threshold."""
    rng = np.random.default_rng(0)
    export = make_export(folder / "home", random_patients(0, 150))
    truth = rng.random((len(export.visits), 1100)) < 0.008
    names = list(map(str, range(1100)))
    a_task(lambda cohort: Labels.multilabel(names, scipy.sparse.csr_array(truth)))
    score = torch.tensor((rng.random(truth.shape) + truth / 2) / 200).logit().float()
    rows = {}

    class Given(Estimator):
        class Options(ModelOptions):
            calibrate: bool = False

        def __init__(self, *_):
            pass

        def fit(self, job):
            rows["left"] = [np.flatnonzero(split == name) for name in ("validation", "test")]

        def predict_logits(self, batch):
            return score[rows["left"].pop(0) if rows["left"] else slice(len(batch))]

        def save_state(self):
            return {}

    split = np.asarray(export.visits["split"])
    kgtool.register_architecture("given", Given)
    metrics = kgtool.train("mine", model="given").metrics.query("split == 'test'")
    truth, score = truth[split == "test"], score.sigmoid().numpy()[split == "test"]
    occurs = truth.any(axis=0)
    expected = roc_auc_score(truth[:, occurs], score[:, occurs], average="weighted")
    assert metrics.set_index("metric")["value"]["w-auroc"] == pytest.approx(expected)
    assert expected > 0.8 and "history" not in metrics


def valid(cohort):
    return Labels.binary("first", cohort.is_first)


@pytest.mark.parametrize(
    ("labels", "members", "message"),
    [
        (valid, {"name": "../mine"}, "needs a name of up to 64 small letters"),
        (valid, {"name": "readmission"}, "The name readmission is taken"),
        (valid, {"prediction_time": lambda self, cohort: 3}, "prediction_time has the shape"),
        (valid, {"prediction_time": lambda self, cohort: cohort.admitted * np.nan}, "give seconds"),
        (valid, {"left_out": lambda self, cohort: {"young": [True]}}, "young has the shape"),
        (valid, {"current": lambda self, cohort: ["scans"]}, "no modality named scans"),
        (lambda cohort: cohort.died, {}, "labels must give a kgtool.Labels"),
        (lambda cohort: Labels.binary("a", cohort.died[1:]), {}, "labels has the shape"),
        (lambda cohort: Labels.binary("a", cohort.died * np.nan), {}, "must be true or false"),
        (lambda cohort: Labels.multiclass(["a"], cohort.first), {}, "number from 0 to 0"),
    ],
)
def test_a_faulty_task_is_named(labels, members, message):
    with pytest.raises(KgtoolError, match=message):
        kgtool.train(a_task(labels, **members).name, model="frequency")


def test_a_model_that_gives_the_wrong_shape_is_named(folder):
    (folder / "bag.py").write_text((folder / "bag.py").read_text().replace("target.labels", "3"))
    assert "Make it give [samples, labels]" in command(
        "train --model wide.toml --task heart-failure"
    )

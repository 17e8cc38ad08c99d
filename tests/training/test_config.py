import json
import re
from pathlib import Path

import numpy as np
import pytest

import kgtool
from kgtool.errors import KgtoolError
from kgtool.tasks import TASKS
from kgtool.training.config import Configuration, resolve
from kgtool.training.settings import defaults, flattened
from kgtool.training.sources import preset_names
from tests.exports import make_export, random_patients


def test_the_paper_preset_is_the_published_recipe():
    found = {}
    for task in ("medication", "diagnosis", "heart-failure"):
        s = resolve("mmugl-paper", task).options
        assert s.inputs == ("diagnoses", "drugs", "notes")
        head = s.head.kind, s.head.queries, s.head.hidden
        found[task] = s.backbone.depth, s.fine_tuning.learning_rate, *head
    assert found == {
        "medication": (2, 5e-5, "average", 1, (128, 128)),
        "diagnosis": (3, 1e-4, "gru", 4, ()),
        "heart-failure": (2, 1e-5, "gru", 1, (128, 128)),
    }


def test_no_graph_differs_in_the_edges_alone():
    edges = dict.fromkeys(["groups", "neighbours", "stand_ins", "label_path"], False)
    table = {"enabled": False, "depth": 0, "names": False}
    plain = resolve("mmugl", "diagnosis", {"edges": edges, "backbone": table})
    assert resolve("no-graph", "diagnosis") == plain


def test_a_file_builds_on_its_base_and_may_single_out_a_task(tmp_path):
    (tmp_path / "a.toml").write_text('base = "mmugl-paper"\n[backbone]\ndepth = 1\n')
    (tmp_path / "b.toml").write_text('base = "a.toml"\n[task.readmission]\nhorizon_days = 365\n')
    diagnosis, readmission, mortality = (
        resolve(tmp_path / "b.toml", task) for task in ("diagnosis", "readmission", "mortality")
    )
    assert (diagnosis.options.backbone.depth, diagnosis.options.head.queries) == (1, 4)
    assert (readmission.task.horizon_days, mortality.task.horizon_days) == (365, None)


def test_another_architecture_keeps_what_it_shares_with_the_base(tmp_path):
    (tmp_path / "a.toml").write_text('base = "mlp"\narchitecture = "retain"\n')
    options = resolve(tmp_path / "a.toml", "diagnosis").options
    assert (options.fine_tuning.epochs, options.head.dropout, options.backbone.width) == (
        25,
        0.6,
        128,
    )


@pytest.mark.parametrize(
    ("changes", "inputs"),
    [
        ({"notes": False}, "diagnoses drugs procedures labs age sex"),
        ({"notes": True, "inputs": ["sex", "drugs", "sex"]}, "drugs notes sex"),
        ({"inputs": []}, ""),
    ],
)
def test_notes_is_short_for_one_of_the_inputs(changes, inputs):
    assert " ".join(resolve("mmugl", "diagnosis", changes).options.inputs) == inputs


def test_numpys_numbers_are_numbers():
    changes = {"fine_tuning": {"epochs": np.int64(3), "learning_rate": np.float32(0.5)}}
    assert resolve("mlp", "diagnosis", changes).options.fine_tuning.epochs == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("epochs = 3", "epochs is not read by bad. Choose from: inputs, .*fine_tuning"),
        ("[backbone]\ndept = 3", "backbone.dept is not read .* backbone.depth"),
        ("[backbone]\ndepth = 2.5", "backbone.depth should be a valid integer, not 2.5"),
        ("[backbone]\ndepth = true", "backbone.depth should be a valid integer"),
        ("[backbone]\ndepth = 9", "backbone.depth should be less than or equal to 8"),
        ("[backbone]\ndropout = nan", "backbone.dropout should be"),
        ("[backbone]\nwidth = 255", "multiple of backbone.heads"),
        ("[head]\nkind = 'lstm'", "should be 'gru', 'average', 'gated' or 'gbert'"),
        ("[head]\nhidden = 3", "head.hidden should be a list"),
        ("[task.diagnosis]\nnotes = 'no'", "task.diagnosis.notes must be true or false"),
        ("[task.diagnosis]\nhorizon_days = 9", "task.diagnosis.horizon_days is not read"),
        ("[task.sepsis]", "no task named sepsis"),
        ("task = 'diagnosis'", "Choose one with --task"),
        ("inputs = 'age'", "inputs must be a list"),
        ("inputs = ['weight']", "input weight is not read by bad. Choose from: diagnoses"),
        ("backbone = 3", "must be a table"),
        ("base = 'retain'\n[backbone]\ndepth = 5", "backbone.depth is not read by bad"),
        ("base = 'gru'\nnotes = true", "input notes is not read"),
        ("base = 'gru'\nhead.hidden = [8, 8]", "head.hidden should have at most 1 item"),
        ("base = 'frequency'\nprecision = 'fp32'", "precision is not read"),
        ("base = 'mmugl'\nhead.queries = 4", "head.queries is not read by bad with its other"),
        ("base = 'no-graph'\nbackbone.stacks = 3", "backbone.stacks is not read"),
        ("architecture = 'lstm'", "no architecture named lstm"),
        ("base = 'bad.toml'", "run in a circle"),
        ("base = 'mmgul'", "neither a settings file"),
        ("depth: 2", "not a TOML file"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(KgtoolError, match=message):
        resolve(tmp_path / "bad.toml", "medication")


def test_a_setting_may_lose_its_effect_to_a_later_file(tmp_path):
    (tmp_path / "a.toml").write_text('base = "mmugl"\nbackbone.stacks = 3')
    assert resolve(tmp_path / "a.toml", "diagnosis", {"backbone": {"depth": 0}}).options


def test_in_a_comparison_a_change_goes_to_the_models_that_read_it(tmp_path):
    make_export(tmp_path, random_patients(0))
    options = {"tasks": "heart-failure", "seeds": 1, "home": tmp_path}
    config = {"fine_tuning": {"epochs": 1}, "inputs": ["drugs", "age"]}
    kgtool.compare(["last-visit", "logistic"], config=config, **options)
    runs = [kgtool.open_run(each.id, home=tmp_path).manifest for each in kgtool.list_runs(tmp_path)]
    inputs = [run["settings"]["heart-failure"]["inputs"] for run in runs]
    assert inputs == [["drugs"], ["drugs", "age"]]
    with pytest.raises(KgtoolError, match=r"backbone.depth is not read by last-visit or logistic"):
        kgtool.compare(["last-visit", "logistic"], config={"backbone": {"depth": 1}}, **options)


def test_a_setting_of_the_backbone_brings_it_in():
    def has_backbone(*changes, model="mmugl"):
        return resolve(model, "diagnosis", *changes).options.backbone.enabled

    assert not has_backbone() and not has_backbone(model="no-graph")
    assert not has_backbone({"pretraining": {"epochs": 0}}, {"backbone": {"keep_nodes": 0.5}})
    assert has_backbone({"backbone": {"depth": 3}}) and has_backbone({"pretraining": {"epochs": 1}})
    assert not has_backbone({"backbone": {"enabled": False}}, {"backbone": {"depth": 3}})


def test_epochs_that_are_given_are_all_run():
    assert resolve("mmugl", "diagnosis").options.fine_tuning.max_steps
    given = resolve("mmugl", "diagnosis", {"fine_tuning": {"epochs": 30}})
    assert given.options.fine_tuning.max_steps == 0


def documented():
    """The tables of the manual's page, as {model or task: {setting: default}}."""
    text = (Path(__file__).parents[2] / "docs" / "settings.md").read_text(encoding="utf-8")
    found = {}
    for table in re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE):
        header, _, *rows = (
            [c.strip(" `") for c in line.split("|")[1:-1]] for line in table.splitlines()
        )
        for column, owner in enumerate(header):
            if owner in (*preset_names(), *TASKS):
                own = {row[0]: row[column] for row in rows if row[column]}
                found.setdefault(owner, {}).update(own)
    return found


def as_written(value):
    return (
        "none" if value is None else json.dumps(value).removesuffix(".0").replace('"', "") or '""'
    )


def test_the_manual_lists_every_setting_with_its_default():
    expected = {name: defaults(task) for name, task in TASKS.items() if task.model_fields}
    for name in preset_names():
        options = Configuration(name).settings("readmission").options
        expected[name] = dict(flattened(options.model_dump(), {}))
    for name in ("no-graph", "no-knowledge", "rewired"):  # only what differs
        expected[name] = {k: v for k, v in expected[name].items() if v != expected["mmugl"][k]}
    assert documented() == {
        owner: {path: as_written(value) for path, value in own.items()}
        for owner, own in expected.items()
    }

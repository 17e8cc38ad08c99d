import pytest

from kgtool.errors import KgtoolError
from kgtool.training import TASKS
from kgtool.training.config import preset_names, resolve
from kgtool.training.settings import Settings


@pytest.mark.parametrize("name", preset_names())
def test_every_preset_resolves(name):
    assert all(isinstance(resolve(name, task), Settings) for task in TASKS)


def test_the_paper_preset_is_the_published_recipe():
    found = {task: resolve("mmugl-paper", task) for task in TASKS[:3]}
    assert {
        task: (
            s.backbone.depth,
            s.fine_tuning.learning_rate,
            s.head.kind,
            s.head.queries,
            s.head.hidden,
        )
        for task, s in found.items()
    } == {
        "medication": (2, 5e-5, "average", 1, (128, 128)),
        "diagnosis": (3, 1e-4, "gru", 4, ()),
        "heart-failure": (2, 1e-5, "gru", 1, (128, 128)),
    }


def test_no_graph_differs_in_the_concept_embedding_alone():
    assert resolve("no-graph", "diagnosis") == resolve(
        "mmugl", "diagnosis", {"backbone": {"depth": 0, "names": False}}
    )


def test_a_file_builds_on_its_base_and_may_single_out_a_task(tmp_path):
    (tmp_path / "a.toml").write_text('base = "mmugl-paper"\n[backbone]\ndepth = 1\n')
    (tmp_path / "b.toml").write_text('base = "a.toml"\n[task.readmission]\nhorizon_days = 365\n')
    found = {task: resolve(tmp_path / "b.toml", task) for task in ("diagnosis", "readmission")}
    assert [(s.backbone.depth, s.horizon_days, s.head.queries) for s in found.values()] == [
        (1, 30, 4),
        (1, 365, 1),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("epochs = 3", "no setting named epochs"),
        ("[backbone]\ndepth = 2.5", "backbone.depth must be an integer from 0 to 8"),
        ("[backbone]\nwidth = 255", "multiple of backbone.heads"),
        ("[head]\nkind = 'lstm'", "must be gru or average or gated"),
        ("[task.diagnosis]\nnotes = 'no'", "task.diagnosis.notes must be true or false"),
        ("[task.mortality]", "no task named mortality"),
        ("backbone = 3", "must be a table"),
        ("base = 'bad.toml'", "run in a circle"),
        ("base = 'mmgul'", "neither a settings file nor a model"),
        ("depth: 2", "not a TOML file"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(KgtoolError, match=message):
        resolve(tmp_path / "bad.toml", "medication")

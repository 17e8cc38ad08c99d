"""A name is never put on another model, and only equal tasks are paired."""

from pathlib import Path

import pytest

import kgtool
from kgtool.comparison.experiment import read_experiment
from kgtool.errors import KgtoolError
from kgtool.sources import PAPER_CATEGORIES
from tests.exports import TINY_BACKBONE, make_export, random_patients

ROOT = Path(__file__).parents[2]


@pytest.fixture
def home(tmp_path):
    make_export(tmp_path, random_patients(0, 150))
    return tmp_path


def write(path, text):
    path.write_text(text)
    return path


@pytest.mark.parametrize("text", ['base = "logistic"', 'architecture = "mlp"'])
def test_changes_cannot_turn_a_model_into_another(home, text):
    config = write(home / "changes.toml", text)
    with pytest.raises(KgtoolError, match="would turn frequency into"):
        kgtool.compare(["frequency", "mmugl"], config=config, seeds=1, home=home)
    with pytest.raises(KgtoolError, match="would turn last-visit into"):
        kgtool.train(model="last-visit", config=config, home=home)


def test_a_file_with_a_base_is_one_model_as_config_and_as_model(home):
    file = write(
        home / "mine.toml", 'base = "mmugl-paper"\npretraining.epochs = 0\nfine_tuning.epochs = 0'
    )
    as_config = kgtool.train("readmission", config=file, home=home)
    assert as_config.path == kgtool.train("readmission", model=file, home=home).path
    assert as_config.manifest["model"] == "mine"


def test_a_presets_name_is_kept_for_that_preset(home):
    file = write(home / "mmugl.toml", 'base = "frequency"')
    assert kgtool.train("readmission", model=file, home=home).manifest["model"] == "mmugl.toml"
    experiment = write(home / "experiment.toml", "[models.logistic]\n")
    with pytest.raises(KgtoolError, match=r"\[models.logistic\] is not the model of that name"):
        kgtool.compare(experiment=experiment, config=TINY_BACKBONE, seeds=1, home=home)


def assert_not_paired(table):
    assert len({row.task for row in table}) == 2 and "not the same task" in str(table)
    assert {row.difference for row in table} == {None}


def test_two_horizons_are_two_tasks(home):
    soon = write(home / "soon.toml", 'base = "frequency"\nhorizon_days = 15')
    table = kgtool.compare(["frequency", soon], tasks="readmission", seeds=1, home=home)
    assert_not_paired(table)
    assert "readmission (horizon_days = 15)" in str(table)


def test_other_labels_are_another_task_but_leave_the_rest_paired(home):
    exports = [kgtool.open_export(home=home).path]
    exports.append(make_export(home, random_patients(0, 150), labels="4280\n4281\n").path)
    table = kgtool.compare(["frequency"], tasks="diagnosis", seeds=1, exports=exports, home=home)
    assert_not_paired(table)
    table = kgtool.compare(["frequency"], tasks="readmission", seeds=1, exports=exports, home=home)
    assert [row.difference for row in table.headlines] == [None, 0]


def test_the_papers_first_table_runs_only_on_the_papers_inputs(tmp_path):
    file = ROOT / "experiments" / "paper-table-1.toml"
    plan = read_experiment(file)
    assert all(plan.resolved(e, plan.columns[0], {}).task.first_day_drugs for e in plan.entries)

    def compare(sources, categories, **about):
        extraction = {"method": None, "settings": {"sources": sources, "categories": categories}}
        options = {"protocol": "paper", "sources": sources, "extraction": extraction}
        make_export(tmp_path, random_patients(0), **options, **about)
        return kgtool.compare(experiment=file, seeds=1, config=TINY_BACKBONE, home=tmp_path)

    with pytest.raises(KgtoolError, match=r"--categories paper.*--sources paper.*rx-vocab-multi"):
        compare(["ATC", "MSH"], None)
    compare(["ATC"], sorted(PAPER_CATEGORIES), labels="C03A\nC07A\nC09A\n")
    labels = kgtool.open_run(home=tmp_path).manifest["tasks"]["medication"]["labels"]
    assert labels == ["ATC:C03A", "ATC:C07A", "ATC:C09A"]


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("experiments/*.toml")), ids=lambda path: path.stem
)
def test_every_experiment_names_its_models_truly(path, tmp_path):
    plan = read_experiment(path)
    assert plan.paper_inputs == path.stem.startswith("paper")
    graphs = ("umls", "icd-atc", "icd-atc-co")
    options = {"protocol": "paper", "labels": "C03A\n"}
    plan.check(
        [make_export(tmp_path / "home", random_patients(0), g, **options) for g in graphs], {}
    )

"""A model whose code has changed is trained again, and never passes for the trained one."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import kgtool
from kgtool.errors import KgtoolError
from kgtool.training.architectures import ARCHITECTURES
from tests.exports import TINY, TINY_BACKBONE, make_export, random_patients

MODEL = """
import torch
import kgtool
from kgtool.models.model import Model

SCALE = 1
SEEN = {}

def squash(x):
    SEEN[len(SEEN)] = x.shape
    return x.tanh()

class Mine(Model):
    def __init__(self, cohort, target, settings):
        super().__init__()
        self.bias = torch.nn.Parameter(torch.ones(target.labels))

    def forward(self, batch):
        return SCALE * squash(self.bias) + 0.5 * batch.length[:, None]

kgtool.register_architecture("mine", Mine)
"""


@pytest.fixture
def train(tmp_path, monkeypatch):
    make_export(tmp_path, random_patients(0))
    (tmp_path / "mine.toml").write_text('base = "mlp"\narchitecture = "mine"\n')
    monkeypatch.setitem(ARCHITECTURES, "mine", None)  # so that it is removed afterwards

    def run(code):
        exec(code, {})
        return kgtool.train("readmission", model=tmp_path / "mine.toml", config=TINY, home=tmp_path)

    return run


@pytest.mark.parametrize(
    "edit",
    [("0.5 *", "0.7 *"), ("SCALE = 1", "SCALE = 2"), ("tanh", "sin"), ("ones(t", "ones(1, t")],
    ids=["method", "constant", "helper", "shape"],
)
def test_an_edited_model_is_trained_again_and_its_old_run_is_refused(train, tmp_path, edit):
    first = train(MODEL)
    assert train("# A remark changes nothing.\n" + MODEL).path == first.path
    assert train(MODEL.replace(*edit)).path != first.path
    with pytest.raises(KgtoolError, match="The code of mine has changed"):
        kgtool.write_report(first.path, home=tmp_path)


def test_what_a_model_does_to_its_own_state_is_no_edit(train, tmp_path):
    first = train(MODEL)
    again = kgtool.train("readmission", model=tmp_path / "mine.toml", config=TINY, home=tmp_path)
    assert again.path == first.path


def test_a_change_that_keeps_the_scores_leaves_the_old_run_usable(train, tmp_path):
    first = train(MODEL)
    assert train(MODEL.replace("x.tanh()", "torch.tanh(x)")).path != first.path
    assert kgtool.write_report(first.path, home=tmp_path).path.exists()


def test_an_upgrade_that_changes_a_model_trains_and_pretrains_it_again(tmp_path):
    home, upgraded = tmp_path / "home", tmp_path / "site" / "kgtool"
    make_export(home, random_patients(0))
    kgtool.train("readmission", config=TINY_BACKBONE, home=home)
    shutil.copytree(Path(kgtool.__file__).parent, upgraded)
    shutil.copytree(
        Path(sys.modules["kgtool.models"].__file__).parent, upgraded / "models", dirs_exist_ok=True
    )
    with (upgraded / "models" / "mmugl" / "encoder.py").open("a") as file:
        file.write("\nCHANGED = True\n")
    script = (
        f"import kgtool; kgtool.train('readmission', config={TINY_BACKBONE!r}, home={str(home)!r})"
    )
    subprocess.run([sys.executable, "-c", script], cwd=upgraded.parent, check=True)
    assert len(kgtool.list_runs(home)) == len(list(home.glob("pretraining/*/weights*"))) == 2

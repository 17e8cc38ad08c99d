"""A damaged file or an impossible setting gets one line with its cause."""

import pytest
from click.testing import CliRunner

import kgtool
from kgtool.cli import main
from kgtool.errors import KgtoolError
from tests.exports import TINY_BACKBONE, make_export, random_patients


@pytest.mark.parametrize(
    "pattern",
    [
        "runs/*/diagnosis.safetensors",
        "runs/*/*.scores.safetensors",
        "runs/*/*.fitted.safetensors",
        "pretraining/*/weights*",
    ],
)
def test_a_file_that_is_cut_off_is_named(tmp_path, pattern):
    make_export(tmp_path, random_patients(0, 60))
    kgtool.train("diagnosis", config=TINY_BACKBONE, home=tmp_path)
    (file,) = tmp_path.glob(pattern)
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(KgtoolError, match=f"^{file} is missing, cut off or damaged"):
        kgtool.write_report(home=tmp_path)
        kgtool.train("readmission", config=TINY_BACKBONE, home=tmp_path)


@pytest.mark.parametrize(
    "config",
    [
        {"head": {"hidden": [10**9]}},
        {"head": {"pooled_width": 10**9}},
        {"backbone": {"feed_forward": 10**9}},
    ],
)
def test_an_impossible_width_is_named(tmp_path, config):
    make_export(tmp_path, random_patients(0))
    with pytest.raises(KgtoolError, match="should be less than or equal to 16384"):
        kgtool.train(config=config, home=tmp_path)


def test_a_model_too_large_for_the_memory_says_so(tmp_path, monkeypatch):
    import torch

    make_export(tmp_path, random_patients(0))
    monkeypatch.setattr("kgtool.training.settings.Settings.build", lambda *_: torch.empty(2**50))
    with pytest.raises(KgtoolError, match="does not fit into the memory of cpu"):
        kgtool.train(device="cpu", home=tmp_path)


def test_an_output_in_a_missing_folder_is_named_as_it_was_typed(tmp_path):
    make_export(tmp_path, random_patients(0))
    kgtool.train("diagnosis", model="frequency", home=tmp_path)
    result = CliRunner().invoke(main, ["report", "--output", "no/a.html", "--home", str(tmp_path)])
    assert (
        result.stderr == "Error: Cannot write no/a.html: the folder no does not exist. Make it.\n"
    )


@pytest.mark.parametrize("pattern", ["runs/*/run.json", "runs/*/export.json", "exports/*/*.json"])
def test_a_manifest_that_lacks_an_entry_is_named(tmp_path, pattern):
    make_export(tmp_path, random_patients(0))
    kgtool.train("diagnosis", model="frequency", home=tmp_path)
    (file,) = tmp_path.glob(pattern)
    file.write_text(file.read_text().replace('"protocol"', '"protokol"'))
    with pytest.raises(KgtoolError, match=f"^{file} is damaged at .*protocol"):
        kgtool.write_report(home=tmp_path)

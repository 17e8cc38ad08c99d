"""A train that is killed, runs out of space or has a twin leaves a whole run or none."""

import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

from kgtool.errors import KgtoolError
from kgtool.runs.run import open_run
from kgtool.runs.training import train
from tests.exports import TINY_BACKBONE, make_export, random_patients
from tests.problems import tiny


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    return {
        "task": ["medication", "readmission"],
        "export": str(make_export(tmp_path_factory.mktemp("export"), random_patients(0)).path),
        "config": TINY_BACKBONE | {"checkpoint_seconds": 0},
        "device": "cpu",
    }


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory, options):
    home = tmp_path_factory.mktemp("unbroken")
    train(**options, home=home)
    return contents(home)


def contents(home):
    """Every file, and the bytes of those that hold no times."""
    return {
        path.relative_to(home): None
        if path.name.endswith((".json", ".trained"))
        else path.read_bytes()
        for path in home.rglob("*")
        if path.is_file() and path.suffix != ".lock"
    }


def test_a_kill_around_any_write_loses_nothing(tmp_path, options, unbroken, monkeypatch):
    """A copy of the workspace is what a kill at that moment would leave."""
    replace, copies = Path.replace, []

    def copy():
        copies.append(shutil.copytree(tmp_path / "home", tmp_path / str(len(copies))))

    def replace_between_copies(scratch, path):
        copy()
        half = copies[-1] / scratch.relative_to(tmp_path / "home")
        half.write_bytes(half.read_bytes()[: half.stat().st_size // 2])
        replace(scratch, path)
        copy()

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace_between_copies)
        train(**options, home=tmp_path / "home")
    assert len(copies) > 20
    for home in copies:
        if home != copies[-1]:
            with pytest.raises(KgtoolError, match="no finished run"):
                open_run(home=home)
        train(**options, home=home)
        assert contents(home) == unbroken


@pytest.mark.parametrize("model", ["mmugl", "frequency"])
def test_a_write_that_finds_no_room_is_an_os_error_and_loses_nothing(
    tmp_path, options, model, monkeypatch
):
    """The command line shows an OSError as one line. Files may grow until the run fits."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # or Python caches cut-off modules
    options, failures = options | {"model": model, "config": tiny(model, options["config"])}, 0
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for size in (2**power for power in range(6, 30)):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
        try:
            train(**options, home=tmp_path / "full")
            break
        except OSError:
            failures += 1
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        with pytest.raises(KgtoolError, match="no finished run"):
            open_run(home=tmp_path / "full")
    train(**options, home=tmp_path / "roomy")
    assert failures > 3 and contents(tmp_path / "full") == contents(tmp_path / "roomy")


def test_two_commands_at_once_say_that_they_wait_and_share_one_run(tmp_path, options, unbroken):
    (name,) = {path.parts[1] for path in unbroken if path.parts[0] == "runs"}
    script = (
        "import logging, kgtool; logging.basicConfig(level='INFO');"
        f"kgtool.train(**{options!r}, home={str(tmp_path)!r})"
    )
    command = [sys.executable, "-c", script]
    with FileLock(tmp_path / "runs" / f".{name}.lock"):
        both = [subprocess.Popen(command, stderr=subprocess.PIPE, text=True) for _ in range(2)]
        assert all(any("Waiting for it" in line for line in each.stderr) for each in both)
    logs = [each.communicate(timeout=120)[1] for each in both]
    assert [each.returncode for each in both] == [0, 0]
    assert sorted("already finished" in log for log in logs) == [False, True]
    assert contents(tmp_path) == unbroken

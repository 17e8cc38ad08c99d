"""kgtool changes and deletes only what it made."""

import json
import os
import shutil

import pytest
from click.testing import CliRunner

import kgtool
from kgtool.cli import main
from kgtool.demo.generate import write_mimic, write_umls
from kgtool.errors import KgtoolError
from tests.exports import make_export, random_patients
from tests.files import write_mimic3


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def write_volume(folder):
    """A Docker volume of the user's own Neo4j."""
    for name in ("conf/neo4j.conf", "data/databases/system/store", "data/dbms/auth.ini"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("mine")


@pytest.mark.parametrize(
    "words",
    [
        ["load", "mimic", "{}/staging/mimic"],
        ["status"],
        ["db", "start"],
        ["demo"],
        ["train"],
        ["runs", "list"],
    ],
    ids=lambda words: words[0],
)
def test_a_folder_with_other_things_is_refused_and_left_alone(tmp_path, words):
    write_mimic3(tmp_path / "staging" / "mimic")
    write_volume(tmp_path / "neo4j")
    before = contents(tmp_path)
    words = [word.format(tmp_path) for word in words]
    result = CliRunner().invoke(main, [*words, "--home", str(tmp_path)])
    assert result.exit_code == 1 and "which kgtool did not make" in result.stderr
    assert contents(tmp_path) == before


def test_a_database_of_the_users_own_inside_a_workspace_is_left_alone(tmp_path):
    make_export(tmp_path, random_patients(0))
    write_volume(tmp_path / "neo4j")
    before = contents(tmp_path / "neo4j")
    with pytest.raises(KgtoolError, match=r"neo4j holds conf, which kgtool did not make"):
        kgtool.status(tmp_path)
    assert contents(tmp_path / "neo4j") == before


def test_the_users_files_in_a_workspace_outlast_every_clean_up(home, tmp_path):
    own = [home.root / name for name in ("staging/notes.txt", "matchers/mine/terms.txt")]
    own += [tmp_path / "graph.dump.partial"]
    for file in own:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("mine")
    kgtool.load_umls(write_umls(tmp_path / "umls"), home=home)
    kgtool.load_mimic(write_mimic(home.root / "staging" / "mimic", patients=2), home=home)
    kgtool.extract(home=home)
    kgtool.dump_database(tmp_path / "graph.dump", home=home)
    assert [file.read_text() for file in own] == ["mine"] * 3
    assert list(home.root.glob("staging/mimic/PATIENTS*"))


def test_litter_and_copied_runs_do_not_make_a_folder_foreign(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / ".DS_Store").touch()
    make_export(tmp_path / "a", random_patients(0))
    run = kgtool.train(model="frequency", home=tmp_path / "a")
    shutil.copytree(run.path, tmp_path / "b" / "runs" / run.path.name)
    assert kgtool.open_run(home=tmp_path / "b").manifest == run.manifest


def test_removing_a_runs_files_spares_copies_and_additions(tmp_path):
    make_export(tmp_path, random_patients(0))
    run = kgtool.train(model="frequency", home=tmp_path)
    copy = shutil.copytree(run.path, run.path.with_name(f"{run.path.name} (copy)"))
    before = contents(copy)
    (run.path / "my-notes.txt").write_text("mine")
    kgtool.remove_run(run.manifest["id"], files=True, home=tmp_path)
    assert contents(copy) == before
    assert [file.name for file in run.path.iterdir()] == ["my-notes.txt"]


def test_copying_leaves_the_latest_run_and_export_the_latest(tmp_path):
    home = tmp_path / "home"
    exports = [make_export(home, random_patients(seed)) for seed in range(3)]
    runs = [kgtool.train(model="frequency", seed=seed, home=home) for seed in (2, 0, 1, 0)]
    copy = shutil.copytree(home, tmp_path / "copy")
    for age, folder in enumerate([*exports, *runs]):  # as if copied newest first
        for file in (copy / folder.path.relative_to(home)).iterdir():
            os.utime(file, (1e9 - age, 1e9 - age))
    backup = copy / "runs" / f"{runs[-1].path.name} (copy)"
    shutil.copytree(runs[-1].path, backup)
    assert kgtool.open_run(home=copy).path.name == runs[-1].path.name
    assert kgtool.open_export(home=copy).path.name == exports[-1].path.name


def test_another_programs_run_json_does_not_hide_the_runs(tmp_path):
    make_export(tmp_path, random_patients(0))
    run = kgtool.train(model="frequency", home=tmp_path)
    (tmp_path / "runs" / "1").mkdir()
    (tmp_path / "runs" / "1" / "run.json").write_text(json.dumps({"status": "COMPLETED"}))
    assert [listed.id for listed in kgtool.list_runs(tmp_path)] == [run.manifest["id"]]


def test_only_the_owner_can_read_exports_and_runs(tmp_path):
    export = make_export(tmp_path, random_patients(0))
    run = kgtool.train(model="frequency", home=tmp_path)
    files = [*export.path.iterdir(), *(f for f in run.path.iterdir() if f.name != ".trained")]
    assert {file.stat().st_mode & 0o777 for file in files} == {0o600}

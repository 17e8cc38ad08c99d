"""What a release stored opens whole. That release's own code, from git, writes it afresh."""

import io
import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kgtool
from kgtool.comparison.table import Comparison
from kgtool.demo.run import ENCODER
from kgtool.errors import KgtoolError
from kgtool.workspace import INTERNAL
from tests.exports import TINY_BACKBONE
from tests.files import write_mimic3
from tests.graphs import snapshot, wipe

FORMAT_1 = "f3e6138"
SCRIPT = """
from pathlib import Path
import kgtool
from kgtool.demo.generate import write_mimic, write_umls

assert Path(kgtool.__file__).parent == Path.cwd() / "kgtool"
home = {home!r}
Path("map.csv").write_text("ndc,atc4\\n11111222233,A10BA\\n")
kgtool.load_umls(write_umls(Path("umls")), home=home)
kgtool.load_mimic(write_mimic(Path("mimic"), patients=60), drug_maps="map.csv", home=home)
kgtool.extract(threshold=0.8, home=home)
kgtool.export_graph(encoder={encoder!r}, home=home)
kgtool.train(config={config!r}, home=home)
kgtool.compare(["frequency", "last-visit"], tasks="heart-failure", seeds=1, home=home)
"""


@pytest.fixture(scope="module")
def released(server_home, tmp_path_factory):
    """The folder of the release's code and of its input files."""
    command = ["git", "archive", FORMAT_1, "kgtool", "cypher", "loaders", "models"]
    archive = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True)
    if archive.returncode:
        pytest.skip("this copy lacks the git history of the release")
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    for package in ("cypher", "loaders", "models"):
        (folder / package).rename(folder / "kgtool" / package)
    wipe(server_home)
    shutil.rmtree(server_home.root / INTERNAL)
    script = SCRIPT.format(home=str(server_home.root), encoder=ENCODER, config=TINY_BACKBONE)
    subprocess.run([sys.executable, "-c", script], cwd=folder, check=True)
    return folder


@pytest.fixture
def home(server_home, released):
    return server_home


def test_the_graph_opens_and_its_files_load_as_unchanged(home, released):
    before = snapshot(home)
    assert kgtool.status(home).graph["patients"] == 60
    assert kgtool.load_umls(released / "umls", home=home).method == "unchanged"
    report = kgtool.load_mimic(released / "mimic", drug_maps=released / "map.csv", home=home)
    assert report.method == "unchanged" and snapshot(home) == before


def test_the_export_holds_what_a_new_one_does(home):
    old = kgtool.open_export(home=home)
    new = kgtool.export_graph(encoder=ENCODER, home=home)
    assert (old.manifest["format"], new.manifest["format"]) == (1, 5)
    columns = [name for name in new.visits.column_names if "procedure" not in name]
    assert old.visits.select(columns).equals(new.visits.select(columns))
    assert old.manifest["inputs"] == new.manifest["inputs"] | {"procedures": 0}
    codes = new.graph.codes.query("kind != 'procedure'").reset_index()
    columns = old.graph.codes.columns.drop(["node", "uses"])
    assert old.graph.codes[columns].equals(codes[columns])
    assert old.to_hetero_data()["visit"].num_nodes == len(new.visits)
    assert kgtool.compare(["frequency"], exports=[old.path, new.path], seeds=1, home=home)


def test_the_run_gives_its_old_scores(home):
    run = kgtool.open_run(home=home)
    stored = json.loads((run.path / "run.json").read_text())
    assert stored["format"] == 1 and "kgtool 0.1 made this run" in str(run)
    old = pd.DataFrame(stored["metrics"])
    pd.testing.assert_frame_equal(run.metrics[old.columns], old)
    test = run.predictions.query("split == 'test'")
    events = run.metrics.query("split == 'test' and metric == 'auroc'").set_index("task")["events"]
    assert events.to_dict() == test.groupby("task")["truth"].sum()[events.index].to_dict()

    scores = kgtool.predict(test["patient"].unique(), home=home).scores
    both = test.merge(scores, on=["task", "split", "visit", "label"])
    assert len(both) == len(test)
    np.testing.assert_allclose(both["score_x"], both["score_y"], atol=1e-5)
    assert kgtool.Explainer(home=home).patient(test["patient"].iloc[0]).drivers
    assert kgtool.publish(home=home).visits_not_in_graph == 0
    assert "ROC" in kgtool.write_report(home=home).path.read_text()


def test_the_comparison_keeps_its_rows(home):
    manifests = {
        file: json.loads(file.read_text()) for file in home.root.glob("comparisons/*/*.json")
    }
    (file,) = (file for file, stored in manifests.items() if stored["format"] == 1)
    for row, old in zip(Comparison.load(file.parent), manifests[file]["rows"], strict=True):
        assert old.items() <= vars(row).items()
    assert "last-visit" in kgtool.write_report(file.parent, home=home).path.read_text()


def test_the_run_scores_added_patients_unless_the_notes_are_read_otherwise(home, tmp_path):
    orders, notes = [(1, 900, "Furosemide")], [(1, 900, 1, "Fever")]
    files = write_mimic3(tmp_path, prescriptions=orders, noteevents=notes)
    kgtool.load_mimic(files, add=True, home=home)
    assert kgtool.extract(home=home).options == {"threshold": 0.8}
    assert kgtool.predict(home=home).patients == 1
    kgtool.extract(types="T184", home=home)
    with pytest.raises(KgtoolError, match="extracted otherwise"):
        kgtool.predict(home=home)

"""Every writing command is killed at seeded points, and then run again."""

import random
import re

import pytest

from kgtool.data.export import open_export
from kgtool.demo.generate import write_mimic, write_umls
from kgtool.errors import KgtoolError
from kgtool.export.command import export_graph
from kgtool.export.split import hashed_split
from kgtool.runs.run import finished_runs, open_run
from kgtool.stored import finished
from tests.failures import child
from tests.graphs import snapshot, wipe

SETTINGS = """
[backbone]
width = 16
[pretraining]
epochs = 1
[fine_tuning]
epochs = 1
"""
PATIENT = next(id_ for id_ in map(str, range(50_000, 50_030)) if hashed_split(id_) == "test")
MINE = "MATCH (c:Code {code: '428.0'}) MERGE (:Mine)-[:LIKES]->(c)"
KILLS = {"load": 2, "extract": 2}  # by command; the others get one


def commands(folder, home):
    (folder / "small.toml").write_text(SETTINGS)
    yield "load", "umls", write_umls(folder / "umls"), "--method", "importer"
    yield "query", MINE
    yield "load", "mimic", write_mimic(folder / "mimic", patients=30)
    yield ("extract",)
    yield "load", "umls", write_umls(folder / "newer", concepts=300), "--replace"
    yield "export", "--graph", "icd-atc-co", "--no-notes"
    yield "train", "--task", "readmission", "--config", folder / "small.toml", "--no-publish"
    yield ("publish",)
    yield "predict", PATIENT
    yield "explain", "patient", PATIENT
    yield "explain", "concept", "428.0"
    yield "compare", "--model", "frequency", "--task", "readmission", "--seeds", "1"
    yield "runs", "remove", open_run(home=home).manifest["id"]


def stored(home):
    """The graph without its clock times, and the exports and runs, each of which must open."""
    graph = [re.sub(r'"created": "[^"]*"', "", line) for line in snapshot(home)]
    exports = [open_export(path) for path in finished(home.root / "exports", "manifest.json")]
    runs = {run.path.name: run.predictions.to_csv() for run in finished_runs(home)}
    return graph, [export.path.name for export in exports], runs


def content(graph):
    return [line for line in graph if '["Load"]' not in line]


def test_nothing_is_lost_and_a_rerun_gives_the_result_of_an_unbroken_run(home, tmp_path):
    course, rng = [], random.Random(0)
    for words in commands(tmp_path, home):
        ended = child.run(home, *words)
        assert ended.code == 0, ended.errors
        course.append((words, len(ended.steps), stored(home)))
    wipe(home)
    before = stored(home)
    for words, steps, after in course:
        codes = []
        for at in sorted(rng.sample(range(steps - 1), KILLS.get(words[0], 1))):
            codes.append(child.run(home, *words, fault=child.kill, at=at).code)
            graph, exports, runs = stored(home)
            assert set(content(before[0])) & set(content(after[0])) <= set(graph), (words, at)
            assert set(before[1]) <= set(exports) and before[2].items() <= runs.items()
            halfway = content(graph) not in (content(before[0]), content(after[0]))
            if halfway and words[0] in ("load", "extract"):
                with pytest.raises(KgtoolError, match=r"unfinished|out of date"):
                    export_graph("icd-atc-co", home=home)
        assert codes[0] == -9 and set(codes) <= {0, -9}, words
        ended, before = child.run(home, *words), stored(home)
        assert ended.code == 0 and before == after, (words, ended.errors)


def test_control_c_ends_a_load_with_one_word(home, tmp_path):
    words = "load", "umls", write_umls(tmp_path)
    steps = child.run(home, *words).steps
    unbroken = snapshot(home)
    wipe(home)
    for at in (len(steps) // 8, len(steps) // 2):
        assert child.run(home, *words, fault=child.interrupt, at=at).message == "Aborted!"
    child.run(home, *words)
    assert snapshot(home) == unbroken

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import roc_auc_score

from kgtool.cli import main
from kgtool.comparison import command
from kgtool.comparison.command import compare
from kgtool.comparison.experiment import read_experiment
from kgtool.errors import KgtoolError
from kgtool.runs.run import open_run
from kgtool.runs.training import train
from kgtool.training.architectures import ARCHITECTURES
from tests.exports import TINY, make_export, random_patients, visit
from tests.problems import tiny

ROOT = Path(__file__).parents[2]


def test_finished_runs_are_reused_even_from_another_workspace(tmp_path, monkeypatch):
    export = make_export(tmp_path / "a", random_patients(0, 150)).path
    runs = [
        train(model="mlp", seed=seed, export=export, config=tiny("mlp"), home=tmp_path / "job")
        for seed in (0, 1)
    ]
    shutil.copytree(tmp_path / "job" / "runs", tmp_path / "a" / "runs")
    monkeypatch.delattr(command, "fit_run")
    table = compare(["mlp"], seeds=2, config=tiny("mlp"), home=tmp_path / "a")
    reported = (
        pd.concat(run.metrics for run in runs)
        .query("split == 'test'")
        .groupby(["task", "metric"])["value"]
    )
    assert {(row.task, row.metric): row.mean for row in table} == pytest.approx(
        reported.mean().to_dict()
    )
    assert {(row.task, row.metric): row.deviation for row in table} == pytest.approx(
        reported.std().to_dict()
    )


def test_intervals_agree_with_a_plain_bootstrap_of_patients(tmp_path):
    make_export(tmp_path, random_patients(1, 300))
    options = {"home": tmp_path}
    _, row = (
        r
        for r in compare(
            ["last-visit", "mlp"], tasks="heart-failure", seeds=1, config=tiny("mlp"), **options
        )
        if r.metric == "auroc"
    )
    both = [
        train("heart-failure", model=m, config=tiny(m), **options).predictions.query(
            "split == 'test'"
        )
        for m in ("last-visit", "mlp")
    ]
    patients, rng, values = (
        list(both[0].groupby("patient").indices.values()),
        np.random.default_rng(1),
        [],
    )
    for _ in range(400):
        rows = np.concatenate([patients[i] for i in rng.choice(len(patients), len(patients))])
        values.append(
            [roc_auc_score(each["truth"].iloc[rows], each["score"].iloc[rows]) for each in both]
        )
    base, ours = np.array(values).T
    assert [row.low, row.high] == pytest.approx(np.percentile(ours, [2.5, 97.5]), abs=0.02)
    assert [row.difference_low, row.difference_high] == pytest.approx(
        np.percentile(ours - base, [2.5, 97.5]), abs=0.025
    )


def test_the_graph_helps_where_only_it_relates_rare_codes_to_common_ones(tmp_path):
    """Each held-out patient has a code that training lacks. Its name is noise; its parent tells."""
    rng, patients = np.random.default_rng(0), {}
    for number in range(400):
        split, ill = ("train", "validation", "train", "test")[number % 4], bool(rng.integers(2))
        detail = 10 * (rng.integers(30) if split == "train" else 30 + number)
        visits = [
            visit(0, [f"{402 if ill else 486}.{detail}"], ["C07AB"]),
            visit(30, ["428.0" if ill else "250.0"], ["C07AB"]),
        ]
        patients[f"p{number}"] = split, visits
    make_export(tmp_path, patients)
    config = {
        "backbone": {"width": 32, "feed_forward": 32},
        "head": {"hidden": [32], "pooled_width": 16},
        "precision": "fp32",
    }
    table = compare(
        ["no-graph", "mmugl"], tasks="heart-failure", seeds=2, config=config, home=tmp_path
    )
    without, ours = (row for row in table if row.metric == "auroc")
    assert without.mean < 0.62 and ours.mean > 0.8 and ours.difference_low > 0.1


def test_the_command_compares_graphs_and_keeps_names_as_text(tmp_path):
    exports = [
        make_export(tmp_path, random_patients(0), graph).path for graph in ("umls", "icd-atc")
    ]
    (odd := tmp_path / "=a_b|<c>%.toml").write_text('base = "last-visit"')
    words = ["--home", tmp_path, "compare", "--model", "frequency", "--model", odd, "--seeds", 1]
    words = [str(word) for word in (*words, "--export", exports[0], "--export", exports[1])]
    rows = json.loads(CliRunner().invoke(main, [*words, "--json"], catch_exceptions=False).stdout)
    assert {"model", "graph", "task", "metric", "mean", "low", "high"} <= rows[0].keys()
    assert {(row["model"], row["graph"]) for row in rows} == {
        (m, g) for m in ("frequency", odd.stem) for g in ("umls", "icd-atc")
    }
    assert (
        "is left out. This export cannot support readmission"
        in CliRunner().invoke(main, words).stdout
    )
    (folder,) = tmp_path.glob("comparisons/*")
    assert r"=a\_b\|\<c\>%" in (folder / "table.md").read_text()
    assert r"=a\_b|<c>\%" in (folder / "table.tex").read_text()
    stored = list(csv.DictReader((folder / "table.csv").read_text().splitlines()))
    assert len(stored) == len(rows) and {row["model"] for row in stored} == {
        "frequency",
        f"'{odd.stem}",
    }


def test_a_comparison_leaves_the_trained_run_as_the_default(tmp_path):
    make_export(tmp_path, random_patients(0))
    run = train(model="last-visit", home=tmp_path)
    compare(["frequency"], seeds=1, home=tmp_path)
    assert open_run(home=tmp_path).path == run.path


def test_a_split_without_test_patients_is_undefined(tmp_path):
    make_export(
        tmp_path, {id_: ("train", visits) for id_, (_, visits) in random_patients(0).items()}
    )
    assert {(row.mean, row.low) for row in compare(["frequency"], seeds=1, home=tmp_path)} == {
        (None, None)
    }


def test_exports_with_other_splits_are_refused(tmp_path):
    exports = [make_export(tmp_path, random_patients(0, count)).path for count in (30, 31)]
    with pytest.raises(KgtoolError, match="differ in their split"):
        compare(exports=exports, home=tmp_path)
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("experiments/*.toml")), ids=lambda path: path.stem
)
def test_every_experiment_file_resolves(path):
    plan = read_experiment(path)
    found = {plan.resolved(entry, column, {}) for entry in plan.entries for column in plan.columns}
    assert len(found) >= len(plan.entries) / 2 and {s.architecture.name for s in found} <= set(
        ARCHITECTURES
    )


def test_the_papers_table_of_embeddings_runs(tmp_path, monkeypatch):
    exports = [
        make_export(tmp_path, random_patients(0), graph, "paper")
        for graph in ("umls", "icd-atc", "icd-atc-co")
    ]
    monkeypatch.chdir(tmp_path)
    keys = exports[0].graph.nodes["key"][::2]
    pd.DataFrame(np.random.default_rng(0).normal(size=(len(keys), 50)), keys).to_csv(
        "cui2vec_pretrained.csv"
    )
    options = {
        "experiment": ROOT / "experiments" / "paper-table-3.toml",
        "tasks": "readmission",
        "seeds": 1,
        "horizons": [20, 30],
    }
    with pytest.raises(KgtoolError, match="needs an --export with --graph icd-atc"):
        compare(exports=[exports[0].path], home=tmp_path, **options)
    table = compare(
        exports=[export.path for export in exports], config=TINY, home=tmp_path, **options
    )
    assert len({(row.model, row.task) for row in table}) == 10 * 2
    assert len(list(tmp_path.glob("pretraining/*/pretraining.json"))) == 10
    assert len({row.prevalence for row in table}) == 2

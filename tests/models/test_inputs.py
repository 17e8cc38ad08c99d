"""Generated data in which one input alone tells what comes next. It shows only the mechanics."""

import numpy as np
import pytest
import safetensors.torch

from kgtool import train
from kgtool.modalities import INPUTS, MODALITIES
from kgtool.training.sources import preset_names
from tests.exports import make_export, random_patients, visit
from tests.problems import built, settings_of, tiny

LONGER = {"fine_tuning": {"epochs": 10, "learning_rate": 0.02, "validate_every": 5}}
# What a first visit has of each input where heart failure does not follow, and where it does.
SIGNS = {
    "diagnoses": ({"diagnoses": ["401.1"]}, {"diagnoses": ["250.1"]}),
    "drugs": ({"drugs": [("C07AB", 0)]}, {"drugs": [("A10BA", 0)]}),
    "procedures": ({"procedures": ["36.1"]}, {"procedures": ["96.7"]}),
    "labs": ({"labs": [("1.1", 0.8, 1)]}, {"labs": [("1.1", 2.5, 1)]}),  # only its value
    "notes": ({"notes": [("N0", True, 1)]}, {"notes": [("N0", False, 1)]}),  # only its polarity
    "age": ({"age": 35}, {"age": 80}),
    "sex": ({"sex": "F"}, {"sex": "M"}),
}


def patients(telling):
    """Every other input is drawn at random."""
    rng = np.random.default_rng(0)
    cohort = {}
    for number in range(320):
        ill = int(rng.integers(2))
        first = visit(0, [])
        for name in INPUTS:
            first |= SIGNS[name][ill if name == telling else rng.integers(2)]
        second = visit(30, ["428.0" if ill else "486.0"], ["C03AA"])
        second |= {name: first[name] for name in INPUTS if name not in MODALITIES}
        cohort[f"p{number}"] = ("train", "train", "validation", "test")[number % 4], [first, second]
    return cohort


@pytest.mark.parametrize("name", INPUTS)
def test_the_signal_is_found_with_its_input_and_not_without(tmp_path, name):
    make_export(tmp_path, patients(name))

    def auroc(model, **changes):
        run = train(
            "heart-failure", model=model, config=tiny(model, LONGER, changes), home=tmp_path
        )
        return run.metrics.query("split == 'test' and metric == 'auroc'")["value"].item()

    assert auroc("mmugl") > 0.95
    assert auroc("boosted-trees", inputs=[name]) > 0.95
    assert 0.3 < auroc("mmugl", inputs=[other for other in INPUTS if other != name]) < 0.7


@pytest.mark.parametrize("model", sorted(set(preset_names()) - {"boosted-trees"}))
def test_a_network_reacts_to_every_input_that_it_can_read(tmp_path, model):
    readable = settings_of(model, "heart-failure").options.readable
    plain = {key: value for first, _ in SIGNS.values() for key, value in first.items()}
    cohort = patients(None)
    for name in ["none", *INPUTS]:
        own = plain | (SIGNS[name][1] if name in SIGNS else {})
        first = visit(0, []) | own
        second = visit(30, ["486.0"]) | {key: own[key] for key in INPUTS if key not in MODALITIES}
        cohort[f"q {name}"] = "test", [first, second]
    export = make_export(tmp_path, cohort)
    problem, network = built(export, model, "diagnosis", tiny(model, {"inputs": readable}))
    samples = problem.samples["test"]
    logits = network.predict_logits(samples.batch(np.arange(len(samples))))
    ids = export.visits["patient"].take(samples.visit).to_pylist()
    of = dict(zip(ids, logits, strict=True))
    reacts = [name for name in INPUTS if not of[f"q {name}"].allclose(of["q none"], atol=1e-6)]
    assert reacts == (["diagnoses"] if model == "last-visit" else list(readable))


@pytest.mark.parametrize("graph", ["umls", "icd-atc-co"])
def test_the_papers_model_is_the_same_whether_or_not_the_data_has_procedures_and_labs(
    tmp_path, graph
):
    with_them = random_patients(0)
    without = {
        id_: (split, [each | {"procedures": [], "labs": []} for each in visits])
        for id_, (split, visits) in with_them.items()
    }
    weights = []
    for each in (with_them, without):
        relations = [("C:ICD9PROC:36.1", "C:ICD9CM:428.0"), ("C:ICD9PROC:96.7", "N1")]
        make_export(tmp_path, each, graph, relations=relations)
        run = train("readmission", model="mmugl-paper", config=tiny("mmugl-paper"), home=tmp_path)
        assert "procedures" not in run.manifest["tasks"]["readmission"]["inputs"]
        weights.append(safetensors.torch.load_file(run.path / "readmission.safetensors"))
    assert all(weights[0][name].equal(weights[1][name]) for name in weights[0] | weights[1])


def test_a_code_may_be_both_a_diagnosis_and_a_procedure(tmp_path):
    both = ["SNOMEDCT:1.1", "SNOMEDCT:2.1"]
    cohort = random_patients(0) | {
        "a": ("train", [visit(0, both[:1], procedures=both), visit(9, both[:1])]),
        "b": ("test", [visit(0, both[1:]), visit(9, both[:1], procedures=both[:1])]),
    }
    for graph in ("umls", "icd-atc"):
        export = make_export(tmp_path, cohort, graph)
        assert export.to_hetero_data().validate()
        for model in ("mmugl", "mmugl-paper"):
            run = train("diagnosis", model=model, config=tiny(model), home=tmp_path)
            labels = run.manifest["tasks"]["diagnosis"]["labels"]
            assert [key for key in labels if key in both] == both[:1]


def test_a_batch_has_the_days_between_admissions(tmp_path):
    cohort = {"a": ("train", [visit(day, ["401.1"], stay=day % 7 + 2) for day in (5, 15, 45)])}
    for order, days in {"time": [0, 10, 30], "file": [0, 0, 0]}.items():
        problem, _ = built(make_export(tmp_path, cohort, order=order), "mlp", "readmission")
        assert problem.samples["train"].batch(np.arange(3)).visits.elapsed.tolist() == days

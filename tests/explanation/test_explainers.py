"""Both explainers on generated data with a planted cause. This shows their mechanics alone."""

import copy

import numpy as np
import pytest
import torch
from torch import nn

from kgtool.explanation import attribution
from kgtool.explanation.attribution import attribute
from kgtool.explanation.context import named, tying_paths
from kgtool.explanation.subgraph import explain_node
from kgtool.models.graph.concepts import ConceptEmbedding, NameInputs
from kgtool.models.graph.convolutions import Sage
from kgtool.models.graph.edge_masks import MaskedEmbedding
from kgtool.models.graph.neighbours import Adjacency
from kgtool.models.occlusion import without_each
from kgtool.runs.training import train
from tests.exports import TINY, TINY_BACKBONE, make_export, random_patients, visit
from tests.plain_explainer import pyg_mask
from tests.problems import reloaded, tiny

SEEDS = range(5)
CAUSE = "N0"


def embedding(pairs, x, depth):
    edges = torch.tensor(pairs).T
    weighed = [
        each.numpy() for each in Sage.weigh(torch.cat([edges, edges.flip(0)], 1), None, len(x))
    ]
    return ConceptEmbedding(
        NameInputs(x, 16),
        nodes=len(x),
        known=len(x),
        width=16,
        adjacency=Adjacency.of([weighed], np.zeros(len(x), int), [0]),
        depth=depth,
        stacks=2,
    )


def randomise(module, seed):
    torch.manual_seed(seed)
    for weight in module.parameters():
        weight.data = torch.randn_like(weight) * (weight.size(-1) ** -0.5)


@pytest.fixture(scope="module")
def planted_graph():
    """Centres with six neighbours each. The embedding is trained to repeat what the first carries.

    The other five carry as much, in channels that training learns to ignore.
    """
    torch.manual_seed(0)
    centres, x = torch.arange(0, 700, 7), torch.randn(700, 8)
    useful = torch.arange(700) % 7 == 1
    x = x * torch.where(useful[:, None], torch.arange(8) < 4, torch.arange(8) >= 4)
    x[centres] = 0
    x = nn.functional.normalize(x)
    concepts = embedding([(c, c + i) for c in centres.tolist() for i in range(1, 7)], x, depth=1)
    optimizer, field = (
        torch.optim.Adam(concepts.parameters(), 0.02),
        concepts.field(centres.numpy()),
    )
    for _ in range(300):
        optimizer.zero_grad()
        nn.functional.mse_loss(concepts(field), x[centres + 1, :4].repeat(1, 4)).backward()
        optimizer.step()
    return concepts


def leading(concepts, centre, seed, **options):
    found = explain_node(
        concepts, centre, **{"size": 1, "threshold": 0, "seed": seed, "seeds": 1} | options
    )
    return found.edges["far"][0] - centre, found


def test_the_planted_edge_leads_and_beats_random_removal(planted_graph):
    for seed in SEEDS:
        neighbour, found = leading(planted_graph, 7 * seed, seed)
        assert neighbour == 1
        assert found.faithfulness.effect > 2 * found.faithfulness.random_effect


def test_a_seed_repeats_and_the_spread_is_kept(planted_graph):
    first, second = (leading(planted_graph, 0, 3, size=6, seeds=3)[1] for _ in range(2))
    assert first.edges.equals(second.edges) and first.faithfulness == second.faithfulness
    assert len(first.edges) == 6 and (first.edges["spread"] > 0).all()
    assert leading(planted_graph, 0, 3, size=6, threshold=0.7)[1].edges["far"].tolist() == [1]


def test_the_planted_edge_is_lost_with_random_weights(planted_graph):
    concepts = embedding([(0, i) for i in range(1, 7)], planted_graph.inputs.x[:7], depth=1)
    leaders = []
    for seed in range(8):
        randomise(concepts, seed)
        leaders.append(leading(concepts, 0, seed)[0])
    assert leaders.count(1) <= 4


def test_the_mask_agrees_with_pygs_gnnexplainer():
    torch.manual_seed(0)
    pairs = np.argwhere(np.triu(np.random.default_rng(0).random((150, 150)) < 0.03, 1))
    concepts = embedding(pairs, torch.randn(150, 8), depth=3)
    ours, theirs = MaskedEmbedding(concepts, 0).learn_mask(0), pyg_mask(concepts, 0)
    assert len(ours) > 50 and (ours > 0.5).any()
    assert np.corrcoef(ours, theirs)[0, 1] > 0.98
    assert (ours - theirs).abs().max() < 0.15


@pytest.fixture(scope="module")
def planted_run(tmp_path_factory):
    """Heart failure follows an affirmed mention of the cause, among a dozen other tokens."""
    rng, patients, folder = np.random.default_rng(0), {}, tmp_path_factory.mktemp("planted")
    for number in range(400):
        ill = number % 2
        notes = [(f"N{i}", False, 1) for i in [*rng.choice(range(1, 15), 7, False), *[0] * ill]]
        first = visit(0, [f"401.{i}" for i in rng.choice(6, 3, False)], ["C07AB", "C03AA"], notes)
        patients[f"p{number:03}"] = (
            ("train", "train", "validation", "train", "test")[number % 5],
            [first, visit(30, ["428.0" if ill else "486.0"], ["C03AA"])],
        )
    make_export(folder, patients)
    longer = {"fine_tuning": {"epochs": 20, "learning_rate": 0.01}}
    runs = (
        train("heart-failure", seed=seed, config=config | longer, home=folder)
        for seed, config in zip(SEEDS, (TINY, TINY, TINY_BACKBONE), strict=False)
    )
    return [reloaded(run, "heart-failure") for run in runs]


def leading_token(problem, predictor, seed):
    samples = problem.samples["test"]
    rows = np.flatnonzero(samples.truth(np.arange(len(samples))))[[seed]]
    found = attribute(predictor, samples.batch(rows), None, 1, seed)
    return named(found.tokens, problem.inputs.model_graph.graph).iloc[0], found


@pytest.mark.parametrize("one_by_one", [256, 4])
def test_the_planted_token_leads_and_beats_random_removal(planted_run, one_by_one, monkeypatch):
    monkeypatch.setattr(attribution, "ONE_BY_ONE", one_by_one)
    for seed, (problem, predictor) in enumerate(planted_run):
        token, found = leading_token(problem, predictor, seed)
        assert token["key"] == CAUSE and token["effect"] > 1 and found.score > 0.9
        assert found.faithfulness.effect > 3 * found.faithfulness.random_effect
        shares = found.tokens.groupby("modality")["attention"].sum()
        assert (0 < shares.max() < 1) == bool(predictor.estimator.backbone)


def test_the_planted_token_is_lost_with_random_weights(planted_run):
    leaders = []
    for seed, (problem, trained) in enumerate(planted_run):
        predictor = copy.deepcopy(trained)
        randomise(predictor.estimator, seed)
        predictor.estimator.prepare()
        leaders.append(leading_token(problem, predictor, seed)[0]["key"])
    assert leaders.count(CAUSE) <= 1


@pytest.mark.parametrize("model", ["mmugl", "mime"])
def test_taking_a_token_out_equals_a_record_without_it(tmp_path, model):
    def record(diagnoses):
        reasons = {"C07AB": [code for code in diagnoses if code != "250.0"], "C03AA": ["486.1"]}
        return [
            visit(0, ["428.0"]),
            visit(9, diagnoses, ["C07AB", "C03AA"], reasons=reasons),
            visit(20, ["401.1"]),
        ]

    patients = random_patients(0) | {
        "with": ("test", record(["250.0", "401.1", "486.1"])),
        "without": ("test", record(["250.0", "486.1"])),
    }
    make_export(tmp_path, patients)
    run = train("diagnosis", model=model, config=tiny(model), home=tmp_path)
    problem, predictor = reloaded(run, "diagnosis")
    whole, without = (
        problem.samples["test"].batch(np.array([len(problem.samples["test"]) + i]))
        for i in (-3, -1)
    )
    found = predictor.log_odds(without_each(whole, [np.array([], int), np.array([2])]))
    torch.testing.assert_close(found, torch.cat([predictor.log_odds(b) for b in (whole, without)]))
    assert not found[0].allclose(found[1])


def test_paths_tie_close_concepts_only(tmp_path):
    graph = make_export(tmp_path, random_patients(0)).graph
    keys = graph.nodes["key"].tolist()
    paths = tying_paths(
        graph, [keys.index(f"C:{key}") for key in ("ICD9CM:401.0", "ICD9CM:401.1", "ATC:C07AB")]
    )
    assert [[keys[node] for node in path] for path in paths] == [
        ["C:ICD9CM:401.1", "C:ICD9CM:401", "C:ICD9CM:401.0"]
    ]

"""What mmugl takes from typed edges. The signals are planted, so the scores show only mechanics."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import kgtool
from kgtool.explanation.routes import Routes
from kgtool.explanation.shared_vectors import parts_of_code
from kgtool.models.graph.lineage import Lineage
from tests.exports import make_export, random_patients, visit
from tests.problems import built, problem_of, tiny

LONGER = {"fine_tuning": {"epochs": 8, "learning_rate": 0.01}, "head": {"prior": 1}}


def auroc(export, model, *changes):
    options = {"export": export.path, "device": "cpu", "home": export.path.parents[1]}
    run = kgtool.train(
        "heart-failure", model=model, config=tiny(model, LONGER, *changes), **options
    )
    return run.metrics.query("split == 'test' and metric == 'auroc'")["value"].item()


def planted(folder, link):
    """Every other one of 40 codes foretells heart failure. Test patients have other codes."""
    rng = np.random.default_rng(0)
    patients = {}
    for number in range(600):
        split = ("train", "train", "train", "validation", "test")[number % 5]
        code = int(rng.integers(40))
        key = f"ICD10CM:X{code}.1" if split == "test" else f"ICD9CM:{700 + code}.1"
        patients[f"p{number}"] = split, [visit(0, [key]), visit(9, [("250.0", "428.0")[code % 2]])]
    pairs = [(f"ICD10CM:X{code}.1", f"ICD9CM:{700 + code}.1", code % 20) for code in range(40)]
    return make_export(folder, patients, typed=[edge for pair in pairs for edge in link(*pair)])


@pytest.mark.parametrize(
    ("link", "setting"),
    [
        (lambda new, old, _: [(new, "maps_to", old)], "stand_ins"),
        (lambda new, old, group: [(key, "is_a", f"GROUP:{group}") for key in (new, old)], "groups"),
    ],
)
def test_new_codes_are_understood_through_their_edges_alone(tmp_path, link, setting):
    export = planted(tmp_path, link)
    others = {name: name == setting for name in ("groups", "neighbours", "stand_ins")}
    assert auroc(export, "mmugl", {"edges": others, "head": {"namesakes": False}}) > 0.95
    assert auroc(export, "mmugl") > 0.9
    assert auroc(export, "no-graph") < 0.75 and auroc(export, "rewired") < 0.75


def small(folder, new, typed, task="medication"):
    known = ["428.0", "428.1", "401.1", "401.2", "250.0"]
    stays = [visit(9 * n, [code], [drug]) for n, code in enumerate(known) for drug in ("C03AA",)]
    patients = {
        "a": ("train", stays),
        "b": ("train", [visit(0, known, ["A10BA"]), visit(9, known, ["C07AB"])]),
        "c": ("test", [visit(0, new, ["A10BA"]), visit(9, new, ["C03AA"])]),
    }
    problem, network = built(
        make_export(folder, patients, typed=typed), "mmugl", task, tiny("mmugl")
    )
    row = {key: row for row, key in enumerate(problem.inputs.vocabulary.keys)}
    return problem, network.eval(), row


MAPPINGS = [
    ("ICD10CM:I50.9", "maps_to", "ICD9CM:428.0"),
    ("ICD10CM:I50.9", "maps_to", "ICD9CM:428.11"),
    ("ICD10CM:I50.9", "maps_to", "ICD9CM:428.12"),
    ("ICD9CM:428.11", "child_of", "ICD9CM:428.1"),
    ("ICD9CM:428.12", "child_of", "ICD9CM:428.1"),
]


def test_a_new_code_is_the_mean_of_the_known_codes_above_its_equivalents(tmp_path):
    problem, network, row = small(tmp_path, ["ICD10CM:I50.9"], MAPPINGS)
    pooling = network.pooling
    for weight in pooling.parameters():
        torch.nn.init.normal_(weight)
    new, *known = (row[key] for key in ("ICD10CM:I50.9", "ICD9CM:428.1", "ICD9CM:428.0"))
    own, first, second = pooling.code_vectors(torch.tensor([new, *known]))
    torch.testing.assert_close(own, (2 * first + second) / 3, atol=1e-4, rtol=1e-4)

    routes = Routes(problem.inputs.model_graph.graph, pooling.sharing)
    assert [str(route) for _, route in routes.borrowed(new)] == [
        "ICD10CM:I50.9 —maps to→ ICD9CM:428.11 —child of→ ICD9CM:428.1: 67%",
        "ICD10CM:I50.9 —maps to→ ICD9CM:428.0: 33%",
    ]
    parts = parts_of_code(pooling, routes, new)
    torch.testing.assert_close(parts.vectors.sum(0), own, atol=1e-4, rtol=1e-4)


def test_a_known_code_is_explained_by_all_that_it_gets_through_edges(tmp_path):
    typed = [(f"ICD9CM:{code}", "is_a", "GROUP:heart") for code in ("428", "401.1")]
    typed += [("ATC:C03AA", "may_treat", "ICD9CM:428")]
    problem, network, row = small(tmp_path, ["428.0"], typed)
    pooling = network.pooling
    torch.nn.init.normal_(pooling.groups.weight)
    code = row["ICD9CM:428.0"]
    routes = Routes(problem.inputs.model_graph.graph, pooling.sharing)
    parts = parts_of_code(pooling, routes, code)
    torch.testing.assert_close(parts.vectors.sum(0), pooling.groups(torch.tensor([code]))[0])
    texts = [str(route) for route in parts.routes]
    assert "ICD9CM:428.0 —child of→ ICD9CM:428 —is a→ GROUP:heart" in texts
    to_drug = routes.to_label(code, np.array([row["ATC:C03AA"]]))
    assert str(to_drug) == "ICD9CM:428.0 —child of→ ICD9CM:428 ←may treat— ATC:C03AA"
    weights, check = parts.heaviest(size=20, threshold=0, seed=0)
    assert max(weights.values()) == 1 and check.effect == pytest.approx(1)


def test_the_label_path_reaches_only_related_labels_and_serves_new_codes(tmp_path):
    typed = [*MAPPINGS, ("ATC:C03A", "may_treat", "ICD9CM:428")]
    for new, is_related in [("ICD10CM:I50.9", True), ("428.7", True), ("401.7", False)]:
        problem, network, _ = small(tmp_path, [new], typed)
        torch.nn.init.ones_(network.label_path.weight)
        batch = problem.samples["test"].batch(np.arange(1))
        found = dict(zip(problem.labels.names, network.label_path(batch)[0].tolist(), strict=True))
        assert found["ATC:A10BA"] == found["ATC:C07AB"] == 0
        if is_related:
            assert found["ATC:C03AA"] > 0
        else:
            assert found["ATC:C03AA"] < 6  # at most through the root, which all codes share


def test_a_code_that_no_edge_places_borrows_from_its_namesake(tmp_path):
    problem, network, row = small(tmp_path, ["ICD10CM:Z99.1"], [])
    knowledge = problem.inputs.model_graph.knowledge
    nodes = knowledge.vocabulary.node
    new, known = row["ICD10CM:Z99.1"], row["ICD9CM:401.2"]
    knowledge.standardised_x[nodes[new]] = knowledge.standardised_x[nodes[known]]
    sharing = type(network.pooling.sharing)(knowledge, network.options.edges, namesakes=True)
    _, route = Routes(problem.inputs.model_graph.graph, sharing).borrowed(new)[0]
    assert str(route) == "ICD10CM:Z99.1 —has a name like→ ICD9CM:401.2: 100%"


def test_rewiring_keeps_the_size_of_every_group(tmp_path):
    export = make_export(tmp_path, random_patients(0))
    knowledge = problem_of(export, "mmugl", "medication").inputs.model_graph.knowledge
    true, rewired = (Lineage(knowledge, rewired=each).groups for each in (False, True))
    assert true.sum(axis=0).tolist() == rewired.sum(axis=0).tolist() and (true != rewired).nnz
    edges = [each.edge_index for each in (knowledge, knowledge.rewired())]
    assert not edges[0].equal(edges[1])
    assert (
        edges[0][1].bincount().sort().values[-9:].equal(edges[1][1].bincount().sort().values[-9:])
    )


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    export = make_export(tmp_path_factory.mktemp("thinned"), random_patients(0))
    return problem_of(export, "mmugl", "diagnosis").samples["train"].batch(np.arange(20))


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(0, 10**6), st.floats(0, 0.99))
def test_a_thinned_history_is_a_part_of_the_whole_in_order(batch, seed, dropout):
    torch.manual_seed(seed)
    thinned = batch.thinned(dropout, keep_last=True)
    for sample in range(len(batch)):
        whole, part = (
            each.sequences[each.sequence[sample], : each.length[sample]].tolist()
            for each in (batch, thinned)
        )
        assert part[-1] == whole[-1] and part == [row for row in whole if row in part]

"""The fast path gives the outputs and gradients of the plain model."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch_geometric.nn import GraphConv, HeteroConv

from kgtool.models.graph.concepts import ConceptEmbedding
from kgtool.models.kernels import aligned, blocked, dense
from kgtool.models.kernels.dense import Dense, Dropout
from kgtool.training.hardware import Hardware
from tests.exports import TINY_BACKBONE, make_export, random_patients
from tests.plain_mmugl import (
    CLS,
    MASK,
    PlainBackbone,
    PlainPretraining,
    PlainSequenceModel,
    padded,
)
from tests.problems import built, stages

CPU = Hardware(torch.device("cpu"))
ENCODER_NAMES = {
    "qkv.": "layers.0.self_attn.in_proj_",
    "out.": "layers.0.self_attn.out_proj.",
    "widen.": "layers.0.linear1.",
    "narrow.": "layers.0.linear2.",
    "norms.0.": "layers.0.norm1.",
    "norms.1.": "layers.0.norm2.",
    "norms.2.": "norm.",
}


def exact(**backbone):
    return TINY_BACKBONE, {"backbone": {"dropout": 0, **backbone}, "pretraining": {"masking": 0}}


def paper_model(export, task="diagnosis", **backbone):
    return built(export, "mmugl-paper", task, *exact(**backbone))


def pretraining(export, *changes):
    *_, (stage, _) = stages(export, "mmugl-paper", ["diagnosis"], CPU, *changes)
    return stage


def use_blocks(monkeypatch):
    """Take the path of large graphs, with several blocks."""
    monkeypatch.setattr(blocked, "FROM_ROWS", 0)
    for module in (blocked, dense):
        monkeypatch.setattr(module, "BLOCK", 7)


def use_gpu_path(monkeypatch):
    monkeypatch.setattr(aligned, "worth_aligning", lambda x: True)
    monkeypatch.setattr(ConceptEmbedding, "lookup", ConceptEmbedding._lookup_in_whole)


def same(fast, plain):
    return [(a, ..., b, ...) for a, b in zip(fast.parameters(), plain.parameters(), strict=True)]


def conv_pairs(linear, root, around):
    width = linear.out_features
    return [
        (linear.weight, np.s_[:, :width], root.weight, ...),
        (linear.weight, np.s_[:, width:], around.weight, ...),
        (linear.bias, ..., around.bias, ...),
    ]


def encoder_pairs(fast, plain):
    return [
        (fast.get_parameter(ours + end), ..., plain.get_parameter(theirs + end), ...)
        for ours, theirs in ENCODER_NAMES.items()
        for end in ("weight", "bias")
    ]


def backbone_pairs(fast, plain):
    """(fast parameter, its part, plain parameter, its part)."""
    pairs = same(fast.concepts.inputs, plain.projection) + encoder_pairs(
        fast.encoder, plain.encoder
    )
    pairs += [
        (fast.concepts.cls, 0, plain.special, CLS),
        (fast.concepts.mask, 0, plain.special, MASK),
    ]
    for stacks in zip(fast.concepts.stacks, plain.stacks, strict=True):
        for layer, conv in zip(*stacks, strict=True):
            pairs += conv_pairs(layer.convolutions[0].linear, conv.lin_r, conv.lin_l)
    return pairs


def share_weights(pairs):
    for fast, part, plain, plain_part in pairs:
        fast.data[part] += 0.1 * torch.randn_like(fast[part])  # so that no bias is zero
        plain.data[plain_part] = fast.data[part]


def assert_same_gradients(pairs):
    for fast, part, plain, plain_part in pairs:
        torch.testing.assert_close(fast.grad[part], plain.grad[plain_part], atol=2e-6, rtol=2e-4)
    assert sum(fast.grad.abs().max() > 1e-5 for fast, *_ in pairs) >= len(pairs) - 1


def plain_backbone(model):
    return PlainBackbone(model.knowledge.x, model.knowledge.edge_index, model.options.backbone)


def sequences(model, visits, mask_empty=False):
    node = model.knowledge.vocabulary.node
    codes = [padded(bags, node, None, mask_empty) for bags in (visits.diagnoses, visits.drugs)]
    return [*codes, padded(visits.notes, None)]


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    return make_export(tmp_path_factory.mktemp("fast"), random_patients(1), protocol="paper")


@pytest.mark.parametrize("depth", [1, 2, 3])
@pytest.mark.parametrize(
    ("size", "path"),
    [(1, None), (12, None), (12, use_blocks), (1, use_gpu_path), (12, use_gpu_path)],
)
def test_pretraining(export, depth, size, path, monkeypatch):
    if path:
        path(monkeypatch)
    torch.manual_seed(depth)
    _, model = paper_model(export, depth=depth)
    vocabulary = model.knowledge.vocabulary
    rows = [vocabulary.rows(name) for name in ("diagnoses", "drugs")]
    stage = pretraining(export, *exact(depth=depth))
    fast = stage.objective
    sizes = (each.stop - each.start for each in rows)
    plain = PlainPretraining(plain_backbone(model), *sizes, model.options.pretraining)
    pairs = backbone_pairs(fast.backbone, plain.backbone) + same(fast.decoders, plain.decoders)
    share_weights(pairs)

    (visits,) = stage.batch(np.arange(size))
    hot = [bags.multi_hot(vocabulary.known) for bags in (visits.diagnoses, visits.drugs)]
    truths = hot[0][:, rows[0]], hot[1][:, rows[1]]
    losses = fast(visits), plain(sequences(model, visits), truths)
    torch.testing.assert_close(*losses)
    sum(losses).backward()
    assert_same_gradients(pairs)


@pytest.mark.parametrize("task", ["diagnosis", "length-of-stay"])
def test_fine_tuning_on_every_prefix(export, task):
    """Length of stay reads the sample's own visit too, as one more step of the GRU."""
    torch.manual_seed(0)
    problem, fast = paper_model(export, task)
    head = fast.options.head
    labels = problem.target.labels
    plain = PlainSequenceModel(plain_backbone(fast), head.queries, head.hidden, labels)
    trained = [(fast.head.queries, ..., plain.queries, ...)]
    for name in ("gru", "project", "mlp"):
        trained += same(getattr(fast.head, name), getattr(plain, name))
    share_weights(trained + backbone_pairs(fast.backbone, plain.backbone))
    fast.prepare()

    samples = problem.samples["train"]
    patients = samples.by_patient()[:6]
    rows = np.concatenate(patients)
    batch = samples.batch(rows)
    assert len(batch.sequences) <= len(patients) < len(rows)
    read = problem.inputs.visits(problem.inputs.views(samples.visit[rows] - (task == "diagnosis")))
    logits = fast(batch), plain(sequences(fast, read, mask_empty=True), patients)
    torch.testing.assert_close(*logits)
    sum(F.binary_cross_entropy_with_logits(each, samples.truth(rows)) for each in logits).backward()
    assert_same_gradients(trained + encoder_pairs(fast.backbone.encoder, plain.backbone.encoder))


def test_cooccurrence_gnn_equals_a_hetero_conv(tmp_path):
    torch.manual_seed(0)
    patients = {
        id_: (split, [each | {"procedures": [], "labs": []} for each in visits])
        for id_, (split, visits) in random_patients(2).items()
    }
    export = make_export(tmp_path, patients, "icd-atc-co", "paper")
    concepts = paper_model(export, depth=2, stacks=1)[1].concept_embedding()
    data, kinds, pairs, layers = export.to_hetero_data(), export.graph.nodes["kind"], [], []
    for layer in concepts.stacks[0]:
        convs = {
            edge: GraphConv(16, 16, "mean" if edge[1] == "tree" else "add")
            for edge in export.graph.edges
        }
        layers.append(HeteroConv(convs))
        for ours, conv in zip(layer.convolutions, convs.values(), strict=True):
            pairs += conv_pairs(ours.linear, conv.lin_root, conv.lin_rel)
    share_weights(pairs)

    h = {kind: concepts.inputs.weight[(kinds == kind).to_numpy().copy()] for kind in set(kinds)}
    for number, layer in enumerate(layers):
        h = {kind: x.relu() if number else x for kind, x in h.items()}
        h = layer(h, data.edge_index_dict, edge_weight_dict=data.edge_weight_dict)
    tables = concepts.table(), torch.cat([h["diagnosis"], h["drug"]])
    torch.testing.assert_close(*tables)
    sum(table.square().mean() for table in tables).backward()
    assert_same_gradients(pairs)


@pytest.mark.parametrize("rows", [3, 301, 9000])
def test_dense_equals_linear(rows):
    torch.manual_seed(0)
    dense, linear = Dense(255, 96), torch.nn.Linear(255, 96)
    pairs, x = same(dense, linear), torch.randn(rows, 255)
    share_weights(pairs)
    inputs = [x.clone().requires_grad_() for _ in range(2)]
    outputs = dense(inputs[0]), linear(inputs[1])
    torch.testing.assert_close(*outputs)
    sum(output.square().mean() for output in outputs).backward()
    assert_same_gradients([*pairs, (inputs[0], ..., inputs[1], ...)])


def test_dropout_keeps_the_mean_and_follows_the_seed():
    dropout, x = Dropout(0.3), torch.ones(500, 401)
    torch.manual_seed(0)
    first, second = dropout(x), dropout(x)
    torch.manual_seed(0)
    assert first.equal(dropout(x)) and not first.equal(second)
    assert (first == 0).float().mean() == pytest.approx(0.3, abs=0.005)
    assert first.mean() == pytest.approx(1, abs=0.01)
    assert dropout.eval()(x).equal(x)


def test_masking_follows_the_published_rates(export):
    objective = pretraining(export, TINY_BACKBONE).objective
    torch.manual_seed(0)
    mask, nodes = objective.backbone.concepts.mask_token, torch.full((100_000,), -1)
    codes, notes = objective._masked(nodes, swap=True), objective._masked(nodes, swap=False)
    shares = [(codes == mask), (codes >= 0) & (codes < mask), notes == mask, notes == -1]
    assert [each.float().mean() for each in shares] == pytest.approx(
        [0.12, 0.015, 0.15, 0.85], abs=0.003
    )


def test_blocks_in_bfloat16_are_close_to_the_whole_in_float32(export, monkeypatch):
    torch.manual_seed(0)
    concepts, found = paper_model(export)[1].concept_embedding(), []
    for in_blocks in (False, True):
        if in_blocks:
            use_blocks(monkeypatch)
        with torch.autocast("cpu", enabled=in_blocks):
            table = concepts.table()
        found.append(
            [table, *torch.autograd.grad(table.square().sum(), list(concepts.inputs.parameters()))]
        )
    for whole, blocks in zip(*found, strict=True):
        assert 0 < (whole - blocks).norm() / whole.norm() < 0.05

import numpy as np
import pytest
import torch

from kgtool.models.padding import fits, padded, padded_shapes
from kgtool.models.tensors import tensors_in
from kgtool.training.architectures import ARCHITECTURES
from kgtool.training.hardware import Hardware
from tests.exports import TINY, TINY_BACKBONE, make_export, random_patients
from tests.problems import NOTHING_RANDOM, own_settings, stages

CPU = Hardware(torch.device("cpu"))


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    return make_export(tmp_path_factory.mktemp("padding"), random_patients(0))


def recordable(export, model):
    torch.manual_seed(0)
    tasks = "medication", "heart-failure", "length-of-stay"
    found = stages(export, model, tasks, CPU, TINY_BACKBONE, NOTHING_RANDOM)
    if model == "mmugl":  # also as it is by default
        found = [
            *stages(export, model, tasks, CPU, TINY, own_settings(model, NOTHING_RANDOM)),
            *found,
        ]
    return [stage for stage, _ in found if stage.supports_cuda_graph]


def shapes(value):
    return [tensor.shape for tensor in tensors_in(value)], getattr(value, "sequence_lengths", None)


RECORDED = [name for name, kind in ARCHITECTURES.items() if getattr(kind, "supports_cuda_graph", 0)]


@pytest.mark.parametrize("model", [*RECORDED, "mmugl-paper"])
def test_padding_gives_one_shape_and_keeps_the_loss_and_gradients(export, model):
    for stage in recordable(export, model):
        batches = [stage.batch(rows) for rows in (np.arange(1), np.arange(9), np.arange(9, 20))]
        sizes = padded_shapes(batch[0] for batch in batches)
        larger = [padded(sizes, *batch) for batch in batches]
        assert all(list(map(shapes, each)) == list(map(shapes, larger[0])) for each in larger)
        weights = [p for p in stage.objective.parameters() if p.requires_grad]
        for pair in zip(batches, larger, strict=True):
            assert fits(pair[0][0], sizes)
            losses = [stage.objective(*arguments) for arguments in pair]
            gradients = [torch.autograd.grad(loss, weights, allow_unused=True) for loss in losses]
            torch.testing.assert_close(*losses)
            torch.testing.assert_close(*gradients)


def test_a_batch_fits_only_if_its_spare_visits_can_hold_the_spare_tokens(export):
    *_, stage = recordable(export, "mmugl")
    (small,), (large,) = stage.batch(np.arange(4)), stage.batch(np.arange(20))
    sizes = padded_shapes([small])
    assert fits(small, sizes) and not fits(large, sizes)
    assert not fits(small, sizes | {"drugs": 1000})

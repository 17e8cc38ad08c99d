import numpy as np
import pytest
import torch

from kgtool.evaluation.problem import make_problems
from kgtool.models.model import Supervised
from kgtool.models.padding import fits, padded, room_for
from kgtool.training.architectures import architecture_of, build_model
from kgtool.training.config import resolve
from kgtool.training.hardware import Hardware
from tests.exports import TINY, make_export, random_patients
from tests.training.two_processes import NOTHING_RANDOM

CPU = Hardware(torch.device("cpu"))


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    return make_export(tmp_path_factory.mktemp("padding"), random_patients(0))


def stages(export, model):
    torch.manual_seed(0)
    tasks = ("medication", "heart-failure", "length-of-stay")
    for problem in make_problems(
        export, {t: resolve(model, t, TINY, NOTHING_RANDOM) for t in tasks}
    ):
        built = build_model(problem.cohort, problem.target, problem.settings)
        built.prepare()
        yield problem.stage(Supervised(built, problem.task.output), CPU)
    if pretext := architecture_of(problem.settings).pretext:
        yield pretext(problem.cohort, problem.settings, CPU)


def shapes(value):
    if isinstance(value, torch.Tensor):
        return value.shape
    return [shapes(part) for part in vars(value).values()] if hasattr(value, "to") else value


@pytest.mark.parametrize("model", ["mmugl", "mmugl-paper", "gbert", "mlp", "gram", "retain"])
def test_padding_gives_one_shape_and_keeps_the_loss_and_gradients(export, model):
    for stage in stages(export, model):
        batches = [stage.batch(rows) for rows in (np.arange(1), np.arange(9), np.arange(9, 20))]
        room = room_for(batch[0] for batch in batches)
        larger = [padded(room, *batch) for batch in batches]
        assert all(list(map(shapes, each)) == list(map(shapes, larger[0])) for each in larger)
        weights = [p for p in stage.objective.parameters() if p.requires_grad]
        for pair in zip(batches, larger, strict=True):
            assert fits(pair[0][0], room)
            losses = [stage.objective(*arguments) for arguments in pair]
            gradients = [torch.autograd.grad(loss, weights, allow_unused=True) for loss in losses]
            torch.testing.assert_close(*losses)
            torch.testing.assert_close(*gradients)


def test_a_batch_fits_only_if_its_spare_visits_can_hold_the_spare_tokens(export):
    *_, stage = stages(export, "mmugl")
    (small,), (large,) = stage.batch(np.arange(4)), stage.batch(np.arange(20))
    room = room_for([small])
    assert fits(small, room) and not fits(large, room)
    assert not fits(small, room | {"drugs": 1000})

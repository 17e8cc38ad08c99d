"""No old GPU is at hand, so these imitate what PyTorch does on one."""

import warnings

import pytest
import torch

import kgtool
from kgtool.errors import KgtoolError
from tests.exports import make_export, random_patients

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU that works is here")


def old_driver(patch):
    def is_available():
        message = "CUDA initialization: The NVIDIA driver on your system is too old. Please update"
        warnings.warn(message, stacklevel=1)
        return False

    patch.setattr(torch.cuda, "is_available", is_available)
    return "driver on your system is too old"


def old_gpu(patch):
    def ones(*sizes, device=None, original=torch.ones, **options):
        if str(device).startswith("cuda"):
            raise RuntimeError("CUDA error: no kernel image is available for execution\nMore")
        return original(*sizes, device=device, **options)

    patch.setattr(torch.cuda, "is_available", lambda: True)
    patch.setattr(torch.cuda, "device_count", lambda: 1)
    patch.setattr(torch, "ones", ones)
    return "no kernel image"


@pytest.mark.filterwarnings("ignore:CUDA initialization")
@pytest.mark.parametrize("machine", [old_driver, old_gpu])
def test_a_gpu_that_cannot_be_used_is_named_with_the_reason(tmp_path, monkeypatch, caplog, machine):
    make_export(tmp_path, random_patients(0))
    reason = machine(monkeypatch)
    run = kgtool.train("diagnosis", model="frequency", home=tmp_path)
    assert "Trained on the CPU, since" in str(run) and reason in str(run) and reason in caplog.text
    for command in (kgtool.train, kgtool.export_graph):
        with pytest.raises(KgtoolError, match=f"{reason}.*--device cpu"):
            command(device="cuda", home=tmp_path)

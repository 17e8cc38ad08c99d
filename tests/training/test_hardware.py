import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

from kgtool import KgtoolError, open_run, train
from kgtool.tasks import TASKS
from kgtool.training.hardware import Hardware
from tests.exports import TINY, TINY_BACKBONE, make_export, random_patients
from tests.problems import stages
from tests.training.two_processes import gradients

GRAPHS = ["umls", "icd-atc-co"]


def test_two_processes_give_the_gradients_of_one_and_finish_a_run(tmp_path):
    make_export(tmp_path, random_patients(0))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    command = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    subprocess.run(
        [*command, "-m", "tests.training.two_processes", tmp_path],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"GLOO_SOCKET_IFNAME": loopback},
        check=True,
        timeout=300,
    )
    expected = gradients(tmp_path, Hardware(torch.device("cpu")))
    for rank in range(2):
        torch.testing.assert_close(
            safetensors.torch.load_file(tmp_path / f"{rank}.safetensors"), expected
        )
    run = open_run(home=tmp_path)
    assert run.manifest["processes"] == 2 and list(run.manifest["tasks"]) == list(TASKS)


@pytest.mark.parametrize("graph", GRAPHS)
@pytest.mark.parametrize("config", [TINY, TINY_BACKBONE], ids=["default", "backbone"])
def test_no_step_reads_a_value_from_the_device(tmp_path, graph, config):
    """Meta tensors have no values, so the accelerator's path runs on them only if it reads none."""
    meta = torch.device("meta")
    export = make_export(tmp_path, random_patients(0), graph)
    for stage, _ in stages(export, "mmugl", ["medication", "readmission"], Hardware(meta), config):
        stage.objective(*(part.to(meta) for part in stage.batch(np.arange(8)))).backward()
        assert all(p.grad.is_meta for p in stage.objective.parameters() if p.requires_grad)


def test_a_missing_device_is_named(tmp_path):
    make_export(tmp_path, random_patients(0))
    with pytest.raises(KgtoolError, match="no device cuda:99"):
        train(device="cuda:99", home=tmp_path)

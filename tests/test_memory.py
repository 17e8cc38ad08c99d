from pathlib import Path

import psutil
import pytest

from kgtool import memory

GB = 2**30


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"memory.max": GB}),
        ("0::/slurm/job/step", {"slurm/job/memory.max": GB, "slurm/job/step/memory.max": "max"}),
        ("5:cpu:/a\n4:memory:/docker/unseen", {"memory/memory.limit_in_bytes": GB}),
    ],
)
def test_the_limit_of_a_container_or_a_job_counts(tmp_path, monkeypatch, membership, files):
    monkeypatch.setattr(memory, "MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    assert memory.memory_limit() == psutil.virtual_memory().total
    for name, text in (files | {"cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert (memory.memory_share(1 / 4, 2048), memory.memory_share(1 / 4, 100)) == (256, 100)


def test_the_compose_file_fits_a_small_docker_and_takes_other_sizes():
    text = (Path(__file__).parents[1] / "docker-compose.yml").read_text()
    assert "${KGTOOL_NEO4J_HEAP:-1g}" in text and "${KGTOOL_NEO4J_PAGE_CACHE:-512m}" in text

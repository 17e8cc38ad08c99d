"""How much memory this process may use: the machine's, or less in a container or a batch job."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

MEMBERSHIP = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")


def memory_limit() -> int:
    """The least of the physical memory and the limits of Linux's control groups, in bytes."""
    limits = [psutil.virtual_memory().total]
    for file in _limit_files():
        with suppress(OSError, ValueError):  # a group without a limit has no file, or says "max"
            limits.append(int(file.read_text()))
    return int(min(limits))


def memory_share(share: float, most: int) -> int:
    """That ``share`` of the memory limit, in mebibytes, but no more than ``most`` of them."""
    return min(int(share * memory_limit()) >> 20, most)


def _limit_files() -> Iterator[Path]:
    """Those of this process's group and of every group above it, in cgroup versions 1 and 2."""
    if not MEMBERSHIP.exists():
        return
    for line in MEMBERSHIP.read_text().splitlines():
        _, controllers, name = line.split(":", 2)
        own = Path(name.lstrip("/"))
        for group in (own, *own.parents):
            if not controllers:
                yield CGROUPS / group / "memory.max"
            elif "memory" in controllers.split(","):
                yield CGROUPS / "memory" / group / "memory.limit_in_bytes"

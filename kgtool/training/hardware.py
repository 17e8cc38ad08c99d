"""The device, the precision, and this process's place among those of ``torchrun``."""

import ctypes
import logging
import os
import platform
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.distributed as dist
from filelock import FileLock, Timeout

from kgtool.caller_state import preserved_environment
from kgtool.devices import choose_device
from kgtool.models.options import Precision
from kgtool.stored import SCRATCH

# PyTorch reads these at first use: huge pages, and small caches of oneDNN's kernels. Those would
# otherwise fill with the kernels of shapes that never return, at 10 MB a step.
_CPU_DEFAULTS = {
    "THP_MEM_ALLOC_ENABLE": "1",
    "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "64",
    "LRU_CACHE_CAPACITY": "4",
}
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    rank: int = 0
    processes: int = 1
    description: str = ""

    @property
    def is_main_process(self) -> bool:
        """Whether this is the one process that writes files."""
        return self.rank == 0

    def precision(self, wanted: Precision) -> Precision:
        """The ``wanted`` one. ``auto`` is bf16 where the device has instructions for it."""
        if wanted != "auto":
            return wanted
        if self.device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
        return "bf16" if native else "fp32"

    def autocast(self, precision: Precision) -> AbstractContextManager[object]:
        """The context in which products have this ``precision``."""
        kind = "cuda" if self.device.type == "cuda" else "cpu"
        return torch.autocast(kind, torch.bfloat16, enabled=self.precision(precision) == "bf16")

    def keep_freed_tensors(self, mebibytes: int) -> None:
        """glibc hands freed tensors back to the kernel, and faulting them in again is slow.

        So keep those up to so many ``mebibytes``. Larger ones of changing shape would leave gaps in
        the heap.
        """
        if self.device.type == "cpu":
            _tune_glibc(mmap_mebibytes=mebibytes, trim_mebibytes=256)

    def broadcast(self, value: float) -> float:
        """The main process's ``value``, so that all processes take the same branch."""
        if self.processes == 1:
            return value
        shared = torch.tensor(value, dtype=torch.float64, device=self.device)
        dist.broadcast(shared, 0)
        return shared.item()

    @contextmanager
    def working_in(self, folder: Path) -> Iterator[None]:
        """Hold a ``folder`` against other commands. All leave once the main process has written."""
        folder.mkdir(mode=0o700, exist_ok=True)
        with _held(folder) if self.is_main_process else nullcontext():
            yield
        if self.processes > 1:
            dist.barrier()


@contextmanager
def _held(folder: Path) -> Iterator[None]:
    lock = FileLock(folder.with_name(f".{folder.name}.lock"))
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        logger.info("Another command is training %s. Waiting for it.", folder.name)
        held = lock.acquire()
    with held:
        for scratch in list(folder.glob(f"**/{SCRATCH}*")):  # what a killed command was writing
            shutil.rmtree(scratch)
        yield


def _tune_glibc(*, mmap_mebibytes: int, trim_mebibytes: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, mmap_mebibytes * 2**20)
        libc.mallopt(_M_TRIM_THRESHOLD, trim_mebibytes * 2**20)


@contextmanager
def use_hardware(device: str | None = None) -> Iterator[Hardware]:
    """CUDA where there is one, unless ``device`` says otherwise. Joins ``torchrun``'s group.

    Afterwards the environment, the random state and PyTorch's switches are as they were.
    """
    with ExitStack() as stack:
        stack.enter_context(preserved_environment(**_CPU_DEFAULTS))
        # glibc does not tell its thresholds. These are the highest that it would choose itself.
        stack.callback(_tune_glibc, mmap_mebibytes=32, trim_mebibytes=64)
        chosen, description = choose_device(device)
        logger.info("Using %s", description)
        is_cuda = chosen.type == "cuda"
        if is_cuda:
            cudnn = torch.backends.cudnn
            stack.enter_context(torch.cuda.device(chosen))
            stack.callback(setattr, cudnn, "allow_tf32", cudnn.allow_tf32)
            cudnn.allow_tf32 = False  # or a GRU's "float32" has 10 bits of mantissa
        gpus = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
        stack.enter_context(torch.random.fork_rng(devices=gpus))
        if not dist.is_initialized() and int(os.environ.get("WORLD_SIZE", 1)) > 1:
            dist.init_process_group("nccl" if is_cuda else "gloo")
            stack.callback(dist.destroy_process_group)
        if dist.is_initialized():
            yield Hardware(chosen, dist.get_rank(), dist.get_world_size(), description)
        else:
            yield Hardware(chosen, description=description)

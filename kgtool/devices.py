"""Choosing between the CPU and a GPU, and saying why."""

import logging
import os
import warnings

import torch

from kgtool.errors import KgtoolError

NO_GPU = "PyTorch sees no GPU"
_REINSTALL = "For a PyTorch that fits your GPU and driver, see On a GPU in docs/training.md."
logger = logging.getLogger(__name__)


def choose_device(wanted: str | None) -> tuple[torch.device, str]:
    """The device, with a description that gives the reason where it is the CPU.

    ``wanted`` is ``cpu``, ``cuda`` or ``cuda:N``. Without it, a GPU is taken if it can be used.
    """
    if wanted == "cpu":
        return torch.device("cpu"), "the CPU, as asked"
    kind, _, number = (wanted or "cuda").partition(":")
    number = number or os.environ.get("LOCAL_RANK", "0")
    if kind != "cuda" or not number.isdigit():
        raise KgtoolError(f"There is no device {wanted}. Give --device cpu, cuda or cuda:N.")
    problem = _gpu_problem(int(number))
    if problem is None:
        name = torch.cuda.get_device_name(int(number))
        return torch.device("cuda", int(number)), f"cuda:{number}, {name}"
    if wanted:
        raise KgtoolError(
            f"There is no device {wanted}: {problem}. Give --device cpu. {_REINSTALL}"
        )
    if problem != NO_GPU:
        logger.warning("The GPU cannot be used: %s. %s", problem, _REINSTALL)
    return torch.device("cpu"), f"the CPU, since {problem}"


def _gpu_problem(number: int) -> str | None:
    """An old driver shows only as a warning, and an old GPU only when a kernel is launched."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            available = torch.cuda.is_available()
            count = torch.cuda.device_count()
            if available and number < count:
                torch.ones(1, device=f"cuda:{number}").add_(1).item()
                return None
        except (AssertionError, RuntimeError) as error:
            return _with_version(str(error))
    if available:
        return f"PyTorch sees {count} GPUs"
    if caught:
        return _with_version(str(caught[0].message))
    return f"the driver cannot run this PyTorch's CUDA {torch.version.cuda}" if count else NO_GPU


def _with_version(message: str) -> str:
    first_sentence = message.strip().partition("\n")[0].partition(". ")[0].rstrip(".")
    return (
        f"PyTorch {torch.__version__}, built for CUDA {torch.version.cuda}, says: {first_sentence}"
    )

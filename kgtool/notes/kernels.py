"""Compiling the inner loops with numba, once per installation."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])

# numba's cache watches only a kernel's own file, but kernels take code and flags from one another.
_VERSION = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))


def kernel(function: Function, **options: Any) -> Function:
    """Compile a ``function`` on first use, with numba's ``options``, and cache it on disk."""
    function.__qualname__ += f"_{_VERSION:x}"
    return cast(Function, njit(cache=True, **options)(function))


def lean_kernel(function: Function) -> Function:
    """A kernel of a ``function`` that allocates nothing, and so need not count array references."""
    return kernel(function, _nrt=False)

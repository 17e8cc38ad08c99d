"""Running an engine on batches of notes: in this process, in local ones, or on a Dask cluster."""

import logging
import os
import time
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec
from threading import Thread

from joblib.externals import loky

from kgtool.errors import KgtoolError
from kgtool.notes.engine import Engine
from kgtool.notes.mentions import Found
from kgtool.parallel import in_order

_CONNECT_SECONDS = 10
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NoteBatch:
    """The nodes of some visits with the nodes of their notes, and those notes' texts in order."""

    visits: dict[int, list[int]]
    texts: list[str] = field(repr=False)  # Dask logs the arguments of a task that fails.


Result = tuple[NoteBatch, list[Found]]


def find_all(
    engine: Engine, batches: Iterable[NoteBatch], workers: int, scheduler: str | None
) -> Generator[Result]:
    """Each batch with its mentions, in order. Only a few batches are held at a time.

    Args:
        engine: What finds them.
        batches: Of notes.
        workers: The number of local processes.
        scheduler: The address of a Dask cluster to use instead.
    """
    if workers == 1 and scheduler is None:
        yield from ((batch, _find(engine, batch)) for batch in batches)
        return
    with _cluster(scheduler, workers) if scheduler else _processes(workers) as (executor, size):
        yield from in_order(executor, partial(_find, engine), batches, size)


def _find(engine: Engine, batch: NoteBatch) -> list[Found]:
    return [engine(text) for text in batch.texts]


@contextmanager
def _processes(workers: int) -> Iterator[tuple[Executor, int]]:
    # Unlike the standard pool, loky's needs no __main__ guard in the user's script.
    executor = loky.ProcessPoolExecutor(workers, initializer=_end_with, initargs=(os.getpid(),))
    try:
        yield executor, workers
    except BrokenExecutor as error:
        raise KgtoolError("A worker died. Run `kgtool extract` again to carry on.") from error
    finally:
        executor.shutdown()


def _end_with(parent: int) -> None:
    """A worker whose parent was killed would otherwise wait for ever to hand over its results."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(address: str, workers: int) -> Iterator[tuple[Executor, int]]:
    if not find_spec("distributed"):
        raise KgtoolError("--scheduler needs Dask. Run: pip install 'kgtool[dask]'")
    from distributed import Client

    try:
        client = Client(address, set_as_default=False, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise KgtoolError(f"No Dask scheduler answers at {address}. Check --scheduler.") from error
    with client:
        threads = sum(client.nthreads().values())
        if not threads:
            _log.info("Waiting for the Dask cluster's first worker")
            client.wait_for_workers(1)
        yield client.get_executor(pure=False), max(threads, workers)

"""Work on a stream of batches, several at a time, without holding them all."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Neo4j gains little from more writers, and each of DuckDB's threads needs its share of the memory.
THREADS = min(os.cpu_count() or 1, 4)


def in_order(
    executor: Executor, work: Callable[[Item], Result], items: Iterable[Item], ahead: int
) -> Generator[tuple[Item, Result]]:
    """Each of the ``items``, with the result of ``work`` on it in the ``executor``.

    At most ``ahead`` further items are taken meanwhile.
    """
    running: deque[tuple[Item, Future[Result]]] = deque()
    try:
        for item in items:
            running.append((item, executor.submit(work, item)))
            if len(running) > ahead:
                oldest, future = running.popleft()
                yield oldest, future.result()
        yield from ((item, future.result()) for item, future in running)
    finally:
        for _, future in running:
            future.cancel()


def in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result]:
    """The results of ``work`` on the ``items``, in order.

    It pays where the work runs outside Python: in Neo4j or in Arrow.
    """
    with ThreadPoolExecutor(THREADS) as threads:
        yield from (result for _, result in in_order(threads, work, items, THREADS))

"""Finding and ending the Java processes that kgtool started, perhaps in an earlier command."""

import time
from collections.abc import Iterator
from contextlib import suppress

import psutil


def running(words: list[str]) -> Iterator[psutil.Process]:
    """The processes whose command line has all these words."""
    for pid in psutil.pids():
        with suppress(psutil.Error):
            if set(words) <= set((process := psutil.Process(pid)).cmdline()):
                yield process


def alive(process: psutil.Process) -> bool:
    """Whether the ``process`` still runs.

    In a container, nobody may reap an orphan. A zombie's threads can still hold its files.
    """
    try:
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    except psutil.NoSuchProcess:
        return False


def end(process: psutil.Process, patience: float = 0) -> None:
    """Ask the ``process`` to stop, and kill it if it has not within ``patience`` seconds."""
    deadline = time.monotonic() + patience
    with suppress(psutil.NoSuchProcess):
        if patience:
            process.terminate()
        while alive(process):
            if time.monotonic() >= deadline:
                process.kill()
            time.sleep(0.02)


def listening(process: psutil.Process) -> set[int]:
    """The ports on which the ``process`` takes connections."""
    with suppress(psutil.Error):
        return {c.laddr.port for c in process.net_connections() if c.status == psutil.CONN_LISTEN}
    return set()

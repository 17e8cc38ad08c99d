"""The time and the peak memory of one command, with its workers and its server."""

import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from kgtool.database.server import PrivateServer
from kgtool.workspace import Workspace

_TICK = 0.5


@dataclass(frozen=True)
class Measured:
    """``admin_seconds`` is the part that Neo4j's admin tool took, which runs alone."""

    seconds: float
    gigabytes: float
    admin_seconds: float
    output: Any


def measure(home: Path, *arguments: object) -> Measured:
    """Run the command line. Memory is the sum of the resident sizes, sampled as it runs."""
    words = [sys.executable, "-m", "kgtool", "--home", home, "--json", *arguments]
    server, peak, admin = PrivateServer(Workspace.at(home)), 0, []
    with tempfile.TemporaryFile() as output, ThreadPoolExecutor(1) as waiter:
        started = time.perf_counter()
        command = subprocess.Popen(list(map(str, words)), stdout=output)
        ended = waiter.submit(lambda: (command.wait(), time.perf_counter())[1])
        while not wait([ended], _TICK if peak else _TICK / 10).done:
            with suppress(psutil.Error):
                own = psutil.Process(command.pid)
                processes = {own, *own.children(recursive=True), server.process()} - {None}
                peak = max(peak, sum(process.memory_info().rss for process in processes))
                if any("@run/arguments" in process.cmdline() for process in processes):
                    admin.append(time.perf_counter())
        seconds = ended.result() - started
        if command.returncode:
            raise subprocess.CalledProcessError(command.returncode, words)
        output.seek(0)
        printed = None if "--help" in arguments else json.load(output)
    return Measured(seconds, peak / 1e9, admin[-1] - admin[0] + _TICK if admin else 0, printed)

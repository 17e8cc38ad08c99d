"""The command line in a process of its own, which meets a fault at a chosen step.

A step is a message to Neo4j, or a change to a file of the workspace, or the start of a program.
"""

import itertools
import multiprocessing
import os
import re
import resource
import signal
import socket
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from kgtool.cli import main
from kgtool.database.processes import end, running
from kgtool.database.server import PrivateServer

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        "kgtool.loading",
        "kgtool.notes",
        "kgtool.runs.fit",
        "kgtool.explanation.explainer",
        "kgtool.runs.training",
        "kgtool.comparison.command",
        "tests.failures.child",
        "torch._dynamo",
    ]
)
_CHANGES = {"os.rename", "os.mkdir", "shutil.rmtree", "shutil.copytree"}


@dataclass(frozen=True)
class Ended:
    code: int
    errors: str
    steps: list[str]

    @property
    def message(self):
        """The last line of a command that failed cleanly."""
        assert self.code == 1 and "Traceback" not in self.errors, self.errors
        return self.errors.splitlines()[-1]


def kill(home):
    os.kill(os.getpid(), signal.SIGKILL)


def interrupt(home):
    os.kill(os.getpid(), signal.SIGINT)


def kill_server(home):
    end(PrivateServer(home).process())


def fill_the_servers_disk(home):
    PrivateServer(home).process().rlimit(resource.RLIMIT_FSIZE, (1, 1))


def fill_the_commands_disk(home):
    """In a moment, so that a program that is just being started does not share the limit."""
    limit = resource.RLIMIT_FSIZE, (4_000, resource.RLIM_INFINITY)
    threading.Timer(0.5, resource.setrlimit, limit).start()


def kill_during_admin(home):
    """Kill the command that runs Neo4j's admin tool, and so leave that running."""
    while not (admin := next(running([f"-Dkgtool.admin={home.root / 'neo4j'}"]), None)):
        time.sleep(0.01)
    time.sleep(0.5)
    admin.parent().kill()


def start(home, *words, fault=None, at=None, after=0, largest_file=None):
    """Returns a function that waits for the end.

    ``at`` is a step's number, or a pattern that may first match ``after`` times unharmed.
    """
    folder = tempfile.TemporaryDirectory()
    arguments = home, list(map(str, words)), fault, at, after, largest_file, Path(folder.name)
    (child := _FORKS.Process(target=_run, args=arguments)).start()

    def wait():
        child.join(300)
        with folder:
            errors, steps = (Path(folder.name, name).read_text() for name in ("errors", "steps"))
        return Ended(child.exitcode, errors, steps.splitlines())

    return wait


def run(home, *words, **faults):
    return start(home, *words, **faults)()


def _run(home, words, fault, at, after, largest_file, folder):
    os.dup2(os.open(folder / "errors", os.O_WRONLY | os.O_CREAT), 2)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    record = (folder / "steps").open("w", buffering=1)
    numbers = itertools.count()
    matches = itertools.count()

    def step(name):
        print(name, file=record)
        is_match = isinstance(at, str) and re.search(at, name) and next(matches) >= after
        if next(numbers) == at or is_match:
            fault(home)

    def audit(event, details):
        changes = event in _CHANGES or (event == "open" and details[2] & os.O_WRONLY)
        if event == "subprocess.Popen" or (changes and str(home.root) in str(details[0])):
            step(f"{event} {details[0]}")

    def sendall(connection, data, send=socket.socket.sendall):
        send(connection, data)
        step("message")

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    socket.socket.sendall = sendall
    sys.dont_write_bytecode = True  # or a limit on files leaves cut-off modules
    sys.addaudithook(audit)
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, resource.RLIM_INFINITY))
    main(["--home", str(home.root), *words])

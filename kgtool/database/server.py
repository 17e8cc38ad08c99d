"""The private Neo4j server of a workspace: one process, on loopback, with a generated password."""

import json
import logging
import os
import secrets
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.resources import files
from pathlib import Path

import psutil
from filelock import FileLock

from kgtool.database.admin import failure_cause, java_command, prepare_home, run_admin
from kgtool.database.provision import installation
from kgtool.errors import KgtoolError
from kgtool.stored import replacing
from kgtool.workspace import Workspace

log = logging.getLogger(__name__)

_LOGIN = ("dbms", "databases/system", "transactions/system")  # where the data folder keeps it


class PrivateServer:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.home = workspace.root / "neo4j"
        self.data = self.home / "data"
        self.password_file = self.home / "password"
        self._console = self.home / "logs" / "console.log"
        self._state_file = self.home / "run" / "server.json"

    def exists(self) -> bool:
        return (self.data / "databases").exists()

    def state(self) -> dict[str, int]:
        """The process id and the ports of the latest start."""
        return json.loads(self._state_file.read_text()) if self._state_file.exists() else {}

    def process(self) -> psutil.Process | None:
        """The running server. A process that merely inherited its id is never mistaken for it."""
        with suppress(psutil.Error, KeyError):
            process = psutil.Process(self.state()["pid"])
            if f"--home-dir={self.home}" in process.cmdline():
                return process
        return None

    def start(self) -> None:
        """Return once the server answers, having launched it if need be."""
        with self._lock():
            self._await(self.process() or self._launch())

    def stop(self) -> None:
        with self._lock():
            if process := self.process():
                process.terminate()
                while self.process():
                    time.sleep(0.05)
                with suppress(psutil.TimeoutExpired):  # nobody may reap an orphan in a container
                    process.wait(1)

    @contextmanager
    def stopped(self) -> Iterator[None]:
        """Keep the server down, whatever other commands ask, and restart it if it was up."""
        with self._lock():
            was_running = self.process() is not None
            self.stop()
            try:
                yield
            finally:
                if was_running:
                    self.start()

    def adopt(self, data: Path, keep: Path) -> None:
        """Take a finished data folder in place of the present one, which moves to ``keep``."""
        with self.stopped():
            for part in _LOGIN:
                if (self.data / part).exists() and not (data / part).exists():
                    shutil.copytree(self.data / part, data / part)
            if self.data.exists():
                self.data.rename(keep)
            data.rename(self.data)

    def _lock(self) -> FileLock:
        return FileLock(self.workspace.folder("neo4j") / "server.lock", is_singleton=True)

    def _launch(self) -> psutil.Process:
        environment = prepare_home(self.home)
        command = java_command(_memory("KGTOOL_NEO4J_HEAP", share=4, most=2048))
        log.info("Starting the private Neo4j")
        self._set_password()
        ports = self._configure()
        main = ["org.neo4j.server.CommunityEntryPoint", f"--home-dir={self.home}"]
        with self._console.open("wb") as console:
            child = psutil.Popen(
                [*command, *main, f"--config-dir={self.home / 'conf'}", "--console-mode"],
                cwd=self.home,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
                start_new_session=True,
            )
        _write_whole(self._state_file, json.dumps({"pid": child.pid, **ports}))
        return child

    def _set_password(self) -> None:
        if not self.password_file.exists():
            for part in _LOGIN:  # whoever owns the files can replace a password that was lost
                shutil.rmtree(self.data / part, ignore_errors=True)
            _write_whole(self.password_file, secrets.token_hex(16))
        if not (self.data / "dbms" / "auth.ini").exists():
            run_admin(self.home, "dbms", "set-initial-password", self.password_file.read_text())

    def _configure(self) -> dict[str, int]:
        last = self.state()
        with ExitStack() as held:
            ports = {name: _free_port(last.get(name, 0), held) for name in ("bolt", "http")}
        template = files(__package__).joinpath("neo4j.conf").read_text(encoding="utf-8")
        page_cache = _memory("KGTOOL_NEO4J_PAGE_CACHE", share=6, most=3072)
        settings = template.format(**ports, page_cache=page_cache)
        _write_whole(self.home / "conf" / "neo4j.conf", settings)
        served = installation() / "static" / "browser" / "kgtool"
        served.mkdir(exist_ok=True)
        for name in ("style.grass", "guide.html"):
            (served / name).write_bytes(files(__package__).joinpath(name).read_bytes())
        return ports

    def _await(self, process: psutil.Process) -> None:
        polls = 0
        while " Started." not in (output := self._console.read_text("utf-8", "replace")):
            if not _alive(process):
                cause = failure_cause(self._console.read_text("utf-8", "replace") or output)
                raise KgtoolError(f"Neo4j did not start: {cause} (see {self._console}).")
            if (polls := polls + 1) == 400:
                log.info("Still starting. After an unclean stop, recovery can take minutes.")
            time.sleep(0.1)


def _alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _memory(variable: str, *, share: int, most: int) -> str:
    return os.environ.get(variable) or f"{min(psutil.virtual_memory().total // share >> 20, most)}m"


def _free_port(wanted: int, held: ExitStack) -> int:
    """The wanted port if it is free, so that Browser links outlive a restart; else any."""
    try:
        listener = socket.create_server(("127.0.0.1", wanted))
    except OSError:
        listener = socket.create_server(("127.0.0.1", 0))
    return int(held.enter_context(listener).getsockname()[1])


def _write_whole(path: Path, text: str) -> None:
    """Write a file that only its owner can read, and that is never seen half written."""
    with replacing(path) as scratch:
        scratch.touch(mode=0o600)
        scratch.write_text(text, encoding="utf-8")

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
from contextlib import ExitStack, contextmanager
from importlib.resources import files
from pathlib import Path

import psutil
from filelock import FileLock

from kgtool.database.admin import end_admin, failure_cause, java_command, prepare_home, run_admin
from kgtool.database.processes import alive, end, listening, running
from kgtool.database.provision import installation
from kgtool.errors import KgtoolError
from kgtool.stored import replacing
from kgtool.workspace import Workspace

log = logging.getLogger(__name__)

_PORTS = ("bolt", "http")
_LOGIN = ("dbms", "databases/system", "transactions/system")  # where the data folder keeps it


class PrivateServer:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.home = workspace.root / "neo4j"
        self.data = self.home / "data"
        self.password_file = self.home / "password"
        self._earlier = self.home / "data.earlier"  # there only while ``data`` is on trial
        self._console = self.home / "logs" / "console.log"
        self._ports_file = self.home / "run" / "server.json"
        self._wanted = self.home / "run" / "wanted"

    def exists(self) -> bool:
        return (self.data / "databases").exists() or self._earlier.exists()

    def ports(self) -> dict[str, int]:
        """Those of the latest start."""
        return json.loads(self._ports_file.read_text()) if self._ports_file.exists() else {}

    def process(self) -> psutil.Process | None:
        """The running server. It is known by its command line, which cannot go out of date."""
        return next(running(self._identity()), None)

    def start(self) -> None:
        """Return once the server answers, having launched it if need be."""
        with self._lock():
            self._end_trial()
            if not self._wanted.exists():
                self.stop()  # a stop that was interrupted
            before = self._torn_logs()
            self._await(self.process() or self._launch())
            for file in self._torn_logs() - before:
                log.warning(
                    "Neo4j set aside an unreadable end of its log, as %s. After a kill or a full "
                    "disk, that is a write that had failed. Otherwise, check the disk.",
                    file,
                )

    def stop(self, patience: float = 120) -> None:
        """On a full disk it never stops unless killed. The next start then recovers."""
        with self._lock():
            self._wanted.unlink(missing_ok=True)
            if process := self.process():
                end(process, patience)

    @contextmanager
    def stopped(self) -> Iterator[None]:
        """Keep the server down, whatever other commands ask, and then start it."""
        with self._lock():
            self.stop()
            try:
                yield
            finally:
                self.start()

    @contextmanager
    def adopting(self, data: Path) -> Iterator[None]:
        """Run on another data folder, for good if the block ends well. The two change places.

        If it does not, even by a kill, the next start goes back to the present folder.
        """
        with self._lock():
            self.stop()
            for part in _LOGIN:
                shutil.rmtree(data / part, ignore_errors=True)
                shutil.copytree(self.data / part, data / part)
            self.data.rename(self._earlier)
            try:
                data.rename(self.data)
                self._await(self._launch())
                yield
                self._earlier.rename(data)
            finally:
                self._end_trial()

    def _end_trial(self) -> None:
        if self._earlier.exists():
            self.stop(patience=0)
            shutil.rmtree(self.data, ignore_errors=True)
            self._earlier.rename(self.data)

    def _torn_logs(self) -> set[Path]:
        return set(self.data.glob("*/neo4j/corrupted-*/*.zip"))

    def _identity(self) -> list[str]:
        return ["org.neo4j.server.CommunityEntryPoint", f"--home-dir={self.home}"]

    def _lock(self) -> FileLock:
        return FileLock(self.workspace.folder("neo4j") / "server.lock", is_singleton=True)

    def _launch(self) -> psutil.Process:
        environment = prepare_home(self.home)
        command = java_command(_memory("KGTOOL_NEO4J_HEAP", share=4, most=2048))
        log.info("Starting the private Neo4j")
        end_admin(self.home)
        self._set_password()
        self._configure()
        self._wanted.touch()
        with self._console.open("wb") as console:
            return psutil.Popen(
                [
                    *command,
                    *self._identity(),
                    f"--config-dir={self.home / 'conf'}",
                    "--console-mode",
                ],
                cwd=self.home,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
                start_new_session=True,
            )

    def _set_password(self) -> None:
        if not self.password_file.exists():
            for part in _LOGIN:  # whoever owns the files can replace a password that was lost
                shutil.rmtree(self.data / part, ignore_errors=True)
            _write_whole(self.password_file, secrets.token_hex(16))
        if not (self.data / "dbms" / "auth.ini").exists():
            run_admin(self.home, "dbms", "set-initial-password", self.password_file.read_text())

    def _configure(self) -> None:
        last = self.ports()
        with ExitStack() as held:
            ports = {name: _free_port(last.get(name, 0), held) for name in _PORTS}
        template = files(__package__).joinpath("neo4j.conf").read_text(encoding="utf-8")
        page_cache = _memory("KGTOOL_NEO4J_PAGE_CACHE", share=6, most=3072)
        settings = template.format(**ports, page_cache=page_cache)
        _write_whole(self.home / "conf" / "neo4j.conf", settings)
        _write_whole(self._ports_file, json.dumps(ports))
        served = installation() / "static" / "browser" / "kgtool"
        served.mkdir(exist_ok=True)
        for name in ("style.grass", "guide.html"):
            (served / name).write_bytes(files(__package__).joinpath(name).read_bytes())

    def _await(self, process: psutil.Process) -> None:
        polls = 0
        while not listening(process) >= {self.ports()[name] for name in _PORTS}:
            if not alive(process):
                cause = failure_cause(self._console.read_text("utf-8", "replace"))
                raise KgtoolError(
                    f"Neo4j did not start: {cause}. Check the free space, and see {self._console}."
                )
            if (polls := polls + 1) == 400:
                log.info("Still starting. After an unclean stop, recovery can take minutes.")
            time.sleep(0.1)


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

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

from kgtool.database.admin import end_admin, failure, java_command, prepare_home, run_admin
from kgtool.database.processes import alive, end, listening, running
from kgtool.database.provision import installation
from kgtool.errors import KgtoolError
from kgtool.memory import memory_share
from kgtool.stored import replacing
from kgtool.workspace import Workspace

log = logging.getLogger(__name__)

_MAIN_CLASS = "org.neo4j.server.CommunityEntryPoint"
_PORTS = ("bolt", "http")
_LOGIN = ("dbms", "databases/system", "transactions/system")  # where the data folder keeps it


class PrivateServer:
    """The server of a ``workspace``, which need not be running or exist yet."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.home = workspace.path("neo4j")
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
        """The running server. It is known by its working folder, which follows a move."""
        return next(filter(self._serves_here, running([_MAIN_CLASS])), None)

    def start(self) -> None:
        """Return once the server answers, having launched it if need be."""
        with self._lock():
            self._end_trial()
            process = self.process()
            if process and self._was_moved(process):
                log.info("The workspace was moved while its server ran. Starting that again.")
                self._wanted.unlink(missing_ok=True)
            if not self._wanted.exists():  # also after a stop that was interrupted
                self.stop()
                process = None
            before = self._torn_logs()
            self._await(process or self._launch())
            for file in self._torn_logs() - before:
                log.warning(
                    "Neo4j set aside an unreadable end of its log, as %s. After a kill or a full "
                    "disk, that is a write that had failed. Otherwise, check the disk.",
                    file,
                )

    def stop(self, patience: float = 120) -> None:
        """Stop it, by a kill after ``patience`` seconds.

        On a full disk it never stops unless killed. The next start then recovers.
        """
        with self._lock():
            self._wanted.unlink(missing_ok=True)
            if process := self.process():
                # After a move, a clean stop would write to the old place.
                end(process, 0 if self._was_moved(process) else patience)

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

    def _serves_here(self, process: psutil.Process) -> bool:
        try:
            folder = Path(process.cwd())
        except psutil.Error:
            return False
        if folder.exists():
            return self.home.exists() and folder.samefile(self.home)
        # A move to another disk deletes the folder. The ports then tell whose server it is.
        ports = set(self.ports().values())
        return bool(ports) and ports <= listening(process)

    def _was_moved(self, process: psutil.Process) -> bool:
        with suppress(psutil.Error):
            return f"--home-dir={self.home}" not in process.cmdline()
        return False

    def _lock(self) -> FileLock:
        return FileLock(self.workspace.folder("neo4j") / "server.lock", is_singleton=True)

    def _launch(self) -> psutil.Process:
        environment = prepare_home(self.home)
        command = java_command(_memory("KGTOOL_NEO4J_HEAP", share=1 / 4, most=2048))
        log.info("Starting the private Neo4j")
        end_admin(self.home)
        self._require_free_store()
        self._set_password()
        self._configure()
        self._wanted.touch()
        with self._console.open("wb") as console:
            return psutil.Popen(
                [
                    *command,
                    _MAIN_CLASS,
                    f"--home-dir={self.home}",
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

    def _require_free_store(self) -> None:
        """Neo4j would refuse too, but by then the other server's settings would be overwritten."""
        lock = self.data / "databases" / "store_lock"
        if not (hasattr(os, "lockf") and lock.exists()):
            return
        with lock.open("r+b") as file:
            try:
                os.lockf(file.fileno(), os.F_TEST, 0)
            except (BlockingIOError, PermissionError):
                raise KgtoolError(
                    f"The database of {self.workspace.root} is running on another machine or in "
                    "another container. Run `kgtool db stop` there first."
                ) from None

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
        page_cache = _memory("KGTOOL_NEO4J_PAGE_CACHE", share=1 / 6, most=3072)
        settings = template.format(**ports, page_cache=page_cache)
        _write_whole(self.home / "conf" / "neo4j.conf", settings)
        _write_whole(self._ports_file, json.dumps(ports))
        served = installation() / "static" / "browser" / "kgtool"
        served.mkdir(exist_ok=True)
        for name in ("style.grass", "guide.html"):
            (served / name).write_bytes(files(__package__).joinpath(name).read_bytes())

    def _await(self, process: psutil.Process) -> None:
        polls = 0
        ports = {self.ports()[name] for name in _PORTS}
        # Listing a process's ports is slow, and would take processor time from the server's start.
        while not (all(map(_answers, ports)) and listening(process) >= ports):
            if not alive(process):
                cause = failure(self._console.read_text("utf-8", "replace"))
                raise KgtoolError(f"Neo4j did not start: {cause} Its log is {self._console}.")
            if (polls := polls + 1) == 400:
                log.info("Still starting. After an unclean stop, recovery can take minutes.")
            time.sleep(0.1)


def _memory(variable: str, *, share: float, most: int) -> str:
    return os.environ.get(variable) or f"{memory_share(share, most)}m"


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _free_port(wanted: int, held: ExitStack) -> int:
    """The wanted port if it is free, so that Browser links outlive a restart; else any."""
    try:
        listener = socket.create_server(("127.0.0.1", wanted))
    except OSError:
        listener = socket.create_server(("127.0.0.1", 0))
    return int(held.enter_context(listener).getsockname()[1])


def _write_whole(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")

"""Running Neo4j's Java programs."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from kgtool.database.processes import end, running
from kgtool.database.provision import installation, java
from kgtool.errors import KgtoolError
from kgtool.workspace import Workspace

_OPENED = ("java.nio", "java.io", "sun.nio.ch", "java.util.concurrent")
_FLAGS = (
    "-XX:+UseParallelGC",  # throughput matters here, and pauses do not
    *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in _OPENED),
    "-Dio.netty.tryReflectionSetAccessible=true",
    "-Djdk.nio.maxCachedBufferSize=1024",
    "-Dlog4j2.disable.jmx=true",
    "-Dfile.encoding=UTF-8",
)


def java_command(heap: str) -> list[str]:
    """The start of a command line, up to the main class."""
    folder = installation()
    classes = os.pathsep.join([str(folder / "static"), str(folder / "lib" / "*")])
    return [java(), f"-Xmx{heap}", *_FLAGS, "-cp", classes]


def prepare_home(home: Path) -> dict[str, str]:
    """Make the folders that Neo4j expects, and return the environment that points it there."""
    for name in ("conf", "data", "import", "logs", "plugins", "run", "web"):
        (home / name).mkdir(parents=True, exist_ok=True)
    if not (settings := home / "conf" / "neo4j.conf").exists():
        settings.write_text("db.tx_log.preallocate=false\n")  # or each log takes 256 MB at once
    return {**os.environ, "NEO4J_HOME": str(home), "NEO4J_CONF": str(home / "conf")}


def run_admin(
    home: Path,
    *arguments: str,
    stdin: IO[bytes] | None = None,
    stdout: IO[bytes] | None = None,
) -> None:
    """Run Neo4j's admin tool on ``home``, and in it.

    The arguments travel in a file, since a command line is visible to every user of the machine.
    """
    environment = prepare_home(home)
    listing = home / "run" / "arguments"
    listing.touch(mode=0o600)
    listing.write_text("\n".join(["org.neo4j.cli.AdminTool", *arguments]), encoding="utf-8")
    with ExitStack() as held:
        held.callback(listing.unlink)
        errors = held.enter_context(tempfile.TemporaryFile())
        tool = subprocess.Popen(
            [*java_command("1g"), _mark(home), "@run/arguments"],
            cwd=home,
            env=environment,
            stdin=stdin or subprocess.DEVNULL,
            stdout=subprocess.PIPE if stdout else subprocess.DEVNULL,
            stderr=errors,
        )
        held.enter_context(tool)
        held.callback(tool.kill)
        if stdout and tool.stdout:  # Java says nothing when it cannot write its standard output
            shutil.copyfileobj(tool.stdout, stdout)
        failed = tool.wait()
        errors.seek(0)
        cause = failure_cause(errors.read().decode(errors="replace")).rstrip(".")
    if failed:
        raise KgtoolError(
            f"Neo4j's `{' '.join(arguments[:2])}` failed: {cause}. "
            "If the disk is full, free some space and run the command again."
        )


@contextmanager
def scratch(workspace: Workspace) -> Iterator[Path]:
    """An empty folder for the holder of ``exclusive``. What a killed command left is removed."""
    folder = workspace.root / "staging"
    end_admin(folder)
    shutil.rmtree(folder, ignore_errors=True)
    try:
        yield workspace.folder("staging")
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def end_admin(home: Path) -> None:
    """End the admin tool that a killed command has left running on ``home``."""
    for process in running([_mark(home)]):
        end(process)


def _mark(home: Path) -> str:
    return f"-Dkgtool.admin={home}"


def failure_cause(output: str) -> str:
    """The innermost cause in a Java program's output, on one line."""
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    causes = [line for line in lines if line.startswith("Caused by")]
    messages = [line for line in lines if not line.startswith(("at ", "...", "Run with"))]
    return (causes or messages or ["it gave no reason"])[-1].removeprefix("Caused by: ")[:300]

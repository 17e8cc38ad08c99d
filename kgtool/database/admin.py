"""Running Neo4j's Java programs."""

import os
import re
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
from kgtool.memory import memory_share
from kgtool.workspace import INTERNAL, Workspace

_OPENED = ("java.nio", "java.io", "sun.nio.ch", "java.util.concurrent")
_FLAGS = (
    "-XX:+UseParallelGC",  # throughput matters here, and pauses do not
    *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in _OPENED),
    "-Dio.netty.tryReflectionSetAccessible=true",
    "-Djdk.nio.maxCachedBufferSize=1024",
    "-Dlog4j2.disable.jmx=true",
    "-Dfile.encoding=UTF-8",
)
_KILLED = -9
_SAYS_NOTHING = ("at ", "...", "Run with", "Picked up", "Error: Could not create", "Error: A fatal")
_STEPS = {
    "(?i)no space left|file too large|quota": "Free some space, and run the command again.",
    "(?i)memory|heap": "Give kgtool more memory, or set KGTOOL_NEO4J_HEAP and "
    "KGTOOL_NEO4J_PAGE_CACHE to sizes that fit, such as 1g.",
}


def java_command(heap: str) -> list[str]:
    """The start of a command line, up to the main class. ``heap`` is a size such as ``2g``."""
    folder = installation()
    classes = os.pathsep.join([str(folder / "static"), str(folder / "lib" / "*")])
    return [java(), f"-Xmx{heap}", *_FLAGS, "-cp", classes]


def prepare_home(home: Path) -> dict[str, str]:
    """Make Neo4j's folders in ``home``, and return the environment that points it there."""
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

    The ``arguments`` travel in a file, since a command line is visible to every user of the
    machine. The tool reads the file ``stdin`` and writes to ``stdout``.
    """
    environment = prepare_home(home)
    listing = home / "run" / "arguments"
    listing.touch(mode=0o600)
    listing.write_text("\n".join(["org.neo4j.cli.AdminTool", *arguments]), encoding="utf-8")
    with ExitStack() as held:
        held.callback(listing.unlink)
        errors = held.enter_context(tempfile.TemporaryFile())
        tool = subprocess.Popen(
            [*java_command(f"{memory_share(1 / 4, 1024)}m"), _mark(home), "@run/arguments"],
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
        output = errors.read().decode(errors="replace")
    if failed and "--verbose" in arguments:  # that may quote a note: keep only the system's errors
        output = "\n".join(re.findall(r"java\.(?:io\.IOException|lang\.OutOfMemory).*", output))
    if failed:
        raise KgtoolError(f"Neo4j's `{' '.join(arguments[:2])}` failed: {failure(output, failed)}")


@contextmanager
def scratch(workspace: Workspace) -> Iterator[Path]:
    """An empty folder for the holder of ``exclusive``. What a killed command left is removed."""
    folder = workspace.folder(INTERNAL) / "staging"
    end_admin(folder)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(exist_ok=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def end_admin(home: Path) -> None:
    """End the admin tool that a killed command has left running on ``home``."""
    for process in running([_mark(home)]):
        end(process)


def _mark(home: Path) -> str:
    return f"-Dkgtool.admin={home}"


def failure(output: str, status: int | None = None) -> str:
    """Why a Java program ended, in its own words on one line, and what to do if that is known.

    Args:
        output: What it printed.
        status: Its exit status, if it is known.
    """
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    causes = [line for line in lines if line.startswith("Caused by")]
    errors = [line for line in lines if re.search(r"\bERROR\b|OutOfMemoryError", line)]
    messages = [line for line in lines if not line.startswith(_SAYS_NOTHING)]
    quoted = (causes or errors or messages or ["it gave no reason"])[-1]
    cause = re.sub(r"^(Caused by:|.*?\bERROR\b)\s*", "", quoted)[:300].rstrip(".")
    if status == _KILLED:
        cause = "it was killed, as happens when memory runs out"
    step = next((step for sign, step in _STEPS.items() if re.search(sign, cause)), "")
    return f"{cause}. {step}".strip()

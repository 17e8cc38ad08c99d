"""Commands that find concepts in text."""

from collections.abc import Callable
from typing import Any, BinaryIO

import click

from kgtool.cli.output import shows
from kgtool.errors import KgtoolError

_MATCHING = [
    click.option(
        "--engine",
        type=click.Choice(["kgtool", "quickumls"]),
        help="quickumls is the real QuickUMLS with negspacy.  [default: kgtool]",
    ),
    click.option("--threshold", type=float, help="Least trigram similarity.  [default: 0.9]"),
    click.option("--window", type=int, help="Most tokens in a mention.  [default: 6]"),
    click.option(
        "--best-match/--no-best-match",
        default=None,
        help="Keep only the best of overlapping mentions.  [default: on]",
    ),
    click.option(
        "--types",
        "--semantic-types",
        multiple=True,
        help="Semantic types such as T047,T184, or all.  [default: paper]",
    ),
    click.option(
        "--sources",
        multiple=True,
        help="UMLS sources, paper or all.  [default: the paper's with MSH, HPO and ICD-10]",
    ),
]


def _matching(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_MATCHING):
        command = option(command)
    return command


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


@click.command()
@click.argument("file", type=click.File("rb"), default="-")
@_matching
@shows()
def annotate(file: BinaryIO, **options: Any) -> object:
    """Show the concepts that a text file, or standard input, mentions."""
    from kgtool import notes

    try:
        text = file.read().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        message = f"The text is not UTF-8 at byte {error.start:,}. Save it as UTF-8."
        raise KgtoolError(message) from None
    return notes.annotate(text, **_given(options))


@click.command()
@_matching
@click.option(
    "--categories",
    multiple=True,
    help="Categories of notes such as Radiology, the paper's six, or all.  [default: all]",
)
@click.option("--workers", type=int, help="Local processes.  [default: up to one a core]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@shows()
def extract(**options: Any) -> object:
    """Find the concepts in the loaded notes. It keeps an earlier run's work and settings."""
    from kgtool import notes

    return notes.extract(**_given(options))


COMMANDS: list[click.Command] = [annotate, extract]

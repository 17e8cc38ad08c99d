"""Commands that load data and say what is loaded."""

from pathlib import Path
from typing import Any

import click

from kgtool.cli.output import shows
from kgtool.datasets import Dataset, by_command
from kgtool.workspace import Home

_PATH = click.Path(path_type=Path)
_path = click.argument("path", type=_PATH, required=False)
_add = click.option("--add", is_flag=True, help="Add these patients and visits to the loaded ones.")
_replace = click.option(
    "--replace", is_flag=True, help="Remove the loaded data that these files no longer hold."
)
_method = click.option(
    "--method",
    type=click.Choice(["auto", "importer", "bolt"]),
    default="auto",
    help="How to write.  [default: the importer for large data in an empty private database]",
)


def _help(command: str) -> str:
    return f"Load {by_command()[command].files}.  [default: $KGTOOL_{command.upper()}]"


@click.group()
def load() -> None:
    """Load UMLS or a dataset, in any order. Loading the same data again changes nothing."""


@load.command()
@_path
@click.option("--sources", multiple=True, help="Only these, such as MSH,RXNORM, or `paper`.")
@click.option("--trimmed", is_flag=True, help="Accept tables shorter than MRFILES says.")
@_replace
@_method
@shows()
def umls(**options: Any) -> object:
    """Load a UMLS release folder, its META folder or NLM's zip.  [default: $KGTOOL_UMLS]"""
    from kgtool.loading import load_umls

    return load_umls(**options)


@load.command(help=_help("mimic"))
@_path
@click.option("--notes", type=_PATH, help="MIMIC-IV's separate download of notes.")
@click.option(
    "--drug-map",
    "drug_maps",
    type=_PATH,
    multiple=True,
    help="A table with two or more of ndc, rxcui and atc4, GAMENet's file, or none. Repeatable.",
)
@_add
@_replace
@_method
@shows()
def mimic(**options: Any) -> object:
    from kgtool.loading import load_mimic

    return load_mimic(**options)


@load.command(help=_help("gbert"))
@_path
@click.option("--admissions", type=_PATH, help="MIMIC-III's ADMISSIONS, to order visits by time.")
@_add
@_replace
@_method
@shows()
def gbert(**options: Any) -> object:
    from kgtool.loading import load_gbert

    return load_gbert(**options)


def _plain_load(dataset: Dataset) -> click.Command:
    """The command of a dataset that has no options of its own."""

    @click.command(dataset.command, help=_help(dataset.command))
    @_path
    @_add
    @_replace
    @_method
    @shows()
    def command(**options: Any) -> object:
        from kgtool.loading import load_dataset

        return load_dataset(dataset.command, **options)

    return command


for _name, _dataset in by_command().items():
    if _name not in load.commands:
        load.add_command(_plain_load(_dataset))


@click.command()
@shows()
def status(home: Home) -> object:
    """Say what is loaded, and what to do next."""
    from kgtool.runs.overview import status

    return status(home)


COMMANDS: list[click.Command] = [load, status]

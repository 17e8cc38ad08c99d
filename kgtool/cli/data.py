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
_name = click.option("--name", help="What to call this dataset.  [default: after its kind]")
_drug_maps = click.option(
    "--drug-map",
    "drug_maps",
    type=_PATH,
    multiple=True,
    help="A table with two or more of ndc, rxcui and atc4, GAMENet's file, or none. Repeatable.",
)


@click.group()
def load() -> None:
    """Load patients or knowledge, in any order. Loading the same data again changes nothing."""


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


@load.command()
@click.argument("files", type=_PATH, nargs=-1, required=True)
@click.option("--name", help="What to load one file under.  [default: the file's name]")
@_replace
@shows()
def relations(**options: Any) -> object:
    """Load tables of source, relation and target. An end is a CUI or SYSTEM:code."""
    from kgtool.loading import load_relations

    return load_relations(**options)


def _dataset_command(dataset: Dataset) -> click.Command:
    @shows()
    def command(**options: Any) -> object:
        from kgtool.loading import load_dataset

        return load_dataset(dataset.command, **options)

    own = [
        click.option(f"--{name}", type=_PATH, help=text) for name, text in dataset.options.items()
    ]
    maps = [_drug_maps] if dataset.mapped_drugs else []
    for option in reversed([_path, _name, *own, *maps, _add, _replace, _method]):
        command = option(command)
    text = f"Load {dataset.files}.  [default: $KGTOOL_{dataset.command.upper()}]"
    return click.command(dataset.command, help=text)(command)


for _dataset in by_command().values():
    load.add_command(_dataset_command(_dataset))


@click.command()
@shows()
def status(home: Home) -> object:
    """Say what is loaded, and what to do next."""
    from kgtool.runs.overview import status

    return status(home)


COMMANDS: list[click.Command] = [load, status]

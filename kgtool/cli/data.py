"""Commands that load data and say what is loaded."""

from pathlib import Path
from typing import Any

import click

from kgtool.cli.output import shows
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


@load.command()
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
    """Load the folder or zip of MIMIC-III or IV, full or demo.  [default: $KGTOOL_MIMIC]"""
    from kgtool.loading import load_mimic

    return load_mimic(**options)


@load.command()
@_path
@click.option("--admissions", type=_PATH, help="MIMIC-III's ADMISSIONS, to order visits by time.")
@_add
@_replace
@_method
@shows()
def gbert(**options: Any) -> object:
    """Load the G-BERT benchmark from its repository or data folder.  [default: $KGTOOL_GBERT]"""
    from kgtool.loading import load_gbert

    return load_gbert(**options)


@load.command()
@_path
@_add
@_replace
@_method
@shows()
def synthea(**options: Any) -> object:
    """Load the folder or zip of Synthea's CSV export.  [default: $KGTOOL_SYNTHEA]"""
    from kgtool.loading import load_synthea

    return load_synthea(**options)


@click.command()
@shows()
def status(home: Home) -> object:
    """Say what is loaded, and what to do next."""
    from kgtool.overview import status

    return status(home)


COMMANDS: list[click.Command] = [load, status]

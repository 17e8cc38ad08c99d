"""The command that compares models."""

from typing import Any

import click

from kgtool.cli.learning import FILE
from kgtool.cli.output import shows
from kgtool.training import TASKS


@click.command()
@click.option(
    "--model",
    "models",
    multiple=True,
    help="A name or a settings file; repeatable.  [default: mlp, frequency, no-graph, mmugl]",
)
@click.option(
    "--task",
    "tasks",
    type=click.Choice(TASKS),
    multiple=True,
    help="Repeatable.  [default: all that the data supports]",
)
@click.option("--seeds", type=int, help="How many seeds, counted from 0.  [default: 3]")
@click.option(
    "--export",
    "exports",
    metavar="DIR",
    multiple=True,
    help="Repeatable, to compare graphs.  [default: the latest]",
)
@click.option("--reference", help="The model that differences are from.  [default: the first]")
@click.option(
    "--horizon",
    "horizons",
    type=int,
    multiple=True,
    help="Days that count as a readmission; repeatable.",
)
@click.option("--config", type=FILE, help="A TOML file of changes to every model's settings.")
@click.option("--experiment", type=FILE, help="A TOML file that lists the models and tasks.")
@click.option("--device", help="cpu, cuda or cuda:N.  [default: cuda if it works]")
@click.option("--publish/--no-publish", default=True, help="Write the metrics into the graph.")
@shows()
def compare(**options: Any) -> object:
    """Run models over seeds on one split, and tabulate their test scores with intervals."""
    from kgtool.comparison.command import compare

    return compare(**options)


COMMANDS: list[click.Command] = [compare]

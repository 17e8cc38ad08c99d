"""The command that compares models."""

from typing import Any

import click

from kgtool.cli.learning import FILE, TASK_HELP
from kgtool.cli.output import shows


@click.command()
@click.option(
    "--model",
    "models",
    multiple=True,
    help="A name, a settings file or module:Class; repeatable.  "
    "[default: mlp, frequency, no-graph, mmugl]",
)
@click.option(
    "--task",
    "tasks",
    metavar="NAME|FILE",
    multiple=True,
    help=TASK_HELP,
)
@click.option(
    "--seeds", type=int, help="How many seeds, counted from 0.  [default: 3; with folds, 1]"
)
@click.option("--folds", type=int, help="Cross-validate in so many folds, and pool the scores.")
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
    help="Days after a discharge that count for readmission, mortality and conditions; repeatable.",
)
@click.option(
    "--config", type=FILE, help="A TOML file of changes, each for the models that read it."
)
@click.option("--experiment", type=FILE, help="A TOML file that lists the models and tasks.")
@click.option("--device", help="cpu, cuda or cuda:N.  [default: cuda if it works]")
@click.option("--publish/--no-publish", default=True, help="Write the metrics into the graph.")
@shows()
def compare(**options: Any) -> object:
    """Run models over seeds or folds, and tabulate their test scores with intervals."""
    from kgtool.comparison.command import compare

    return compare(**options)


COMMANDS: list[click.Command] = [compare]

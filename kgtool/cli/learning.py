"""The commands from the graph to a published run."""

from pathlib import Path
from typing import Any

import click

from kgtool.cli.output import shows
from kgtool.export import COHORTS, GRAPHS, PROTOCOLS, SAPBERT

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
TASK_HELP = (
    "medication, diagnosis, heart-failure, readmission, length-of-stay, mortality; or a label "
    "file, a condition's TOML file or a module:Class. Repeatable.  "
    "[default: all that the data supports]"
)


@click.command(context_settings={"show_default": True})
@click.option("--graph", type=click.Choice(GRAPHS), default="umls", help="The concept graph.")
@click.option("--dataset", help="Which loaded dataset, if there are several.")
@click.option(
    "--protocol", type=click.Choice(PROTOCOLS), default="strict", help="What training may see."
)
@click.option("--patients", type=FILE, help="A Cypher query that returns the cohort.")
@click.option(
    "--split",
    help="A table with the columns patient and split; or site, site:A,B, time or time:DATE.",
)
@click.option("--cohort", type=click.Choice(COHORTS), help="A paper's patients, split and labels.")
@click.option("--labels", type=FILE, help="The codes to predict: a list, or a table with groups.")
@click.option("--sources", help="UMLS sources whose relations count, or: default, paper, all.")
@click.option("--encoder", default=SAPBERT, help="The model or folder that embeds concept names.")
@click.option("--notes/--no-notes", default=True, help="Take the concepts of the loaded notes.")
@click.option("--device", help="For the encoder: cpu, cuda or cuda:N.  [default: cuda if it works]")
@shows()
def export(**options: Any) -> object:
    """Fix a graph, visits and a patient split in a folder of tensors."""
    from kgtool.export.command import export_graph

    return export_graph(**options)


@click.command(context_settings={"show_default": True})
@click.option(
    "--task",
    metavar="NAME|FILE",
    multiple=True,
    help=TASK_HELP,
)
@click.option("--model", help="A name, a settings file or module:Class.  [default: mmugl]")
@click.option("--seed", type=click.IntRange(0, 2**63 - 1), default=0)
@click.option("--export", metavar="DIR", help="The export's folder or name.  [default: the latest]")
@click.option("--config", type=FILE, help="A TOML file of changes to the model's settings.")
@click.option(
    "--notes/--no-notes", default=True, help="Use the notes' concepts, if the export has any."
)
@click.option(
    "--horizon",
    "horizon_days",
    type=float,
    help="Days after a discharge that count for readmission, mortality and conditions.  "
    "[default: 30, and in the stay]",
)
@click.option("--device", help="cpu, cuda or cuda:N.  [default: cuda if it works]")
@click.option("--publish/--no-publish", default=True, help="Write the run into the graph.")
@shows()
def train(**options: Any) -> object:
    """Fit a model, evaluate it and publish its results."""
    from kgtool.runs.training import train

    return train(**options)


@click.command()
@click.argument("run", required=False)
@shows()
def publish(**options: Any) -> object:
    """Write RUN, a folder or a name, into the graph. By default, the latest."""
    from kgtool.runs.publishing import publish

    return publish(**options)


@click.command()
@shows()
def demo(**options: Any) -> object:
    """Run every step on generated data, in a workspace of its own."""
    from kgtool.demo.run import run_demo

    return run_demo(**options)


COMMANDS: list[click.Command] = [demo, export, train, publish]

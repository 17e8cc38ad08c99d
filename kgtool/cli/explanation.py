"""The commands that use a finished run."""

from pathlib import Path
from typing import Any

import click

from kgtool.cli.learning import FILE
from kgtool.cli.output import shows
from kgtool.workspace import Home

_run = click.option("--run", help="The run's folder or name.  [default: the latest]")
_export = click.option("--export", metavar="DIR", help="The run's export, if it has been moved.")
_task = click.option("--task", metavar="NAME", help="[default: the run's first]")
_dataset = click.option("--dataset", help="[default: the one that the run was trained on]")
_seed = click.option("--seed", type=click.IntRange(0, 2**62), default=0)
_PAGE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("patients", metavar="[ID]...", nargs=-1)
@_run
@click.option(
    "--task",
    "tasks",
    metavar="NAME|FILE",
    multiple=True,
    help="Repeatable. A file gives the times for a label file's task.  [default: all of the run's]",
)
@_dataset
@_export
@shows()
def predict(**options: Any) -> object:
    """Score patients with a finished run. By default, all with a visit that its export lacks."""
    from kgtool.runs.prediction import predict

    return predict(**options)


@click.command()
@click.argument("run", required=False)
@_dataset
@click.option(
    "--task",
    "tasks",
    metavar="NAME|FILE",
    multiple=True,
    help="Repeatable. A file gives this dataset's labels.  [default: all of the run's]",
)
@click.option("--patients", type=FILE, help="A Cypher query for the cohort.  [default: the run's]")
@_export
@shows()
def evaluate(**options: Any) -> object:
    """Score RUN on another dataset, with nothing refitted. By default, the latest run."""
    from kgtool.runs.external import evaluate

    return evaluate(**options)


@click.command()
@click.argument("output", type=_PAGE)
@click.option("--run", help="A run's or an evaluation's folder or name.  [default: the latest run]")
@click.option("--task", metavar="NAME", help="[default: the first binary one]")
@click.option("--split", type=click.Choice(["test", "validation"]), default="test")
@shows()
def write_meds(**options: Any) -> object:
    """Write a binary task's predictions to the Parquet file OUTPUT, for meds-evaluation."""
    from kgtool.runs.meds import write_meds

    return write_meds(**options)


@click.group(context_settings={"show_default": True})
def explain() -> None:
    """Explain a concept's embedding or a patient's score, and draw it in Neo4j Browser."""


@explain.command()
@click.argument("name")
@_run
@_task
@click.option("--size", default=20, help="The most edges to show.")
@click.option("--threshold", default=0.1, help="The least weight of an edge, from 0 to 1.")
@_seed
@click.option("--seeds", default=3, help="How many masks to learn, for the mean and the spread.")
@_export
@shows()
def concept(run: str | None, export: str | None, home: Home, **options: Any) -> object:
    """The edges that the embedding of NAME rests on: a CUI, a code or a name."""
    from kgtool.explanation.explainer import Explainer

    return Explainer(run, export=export, home=home).concept(**options)


@explain.command()
@click.argument("patient_id", metavar="ID")
@_run
@_task
@click.option("--visit", help="A visit's id, or upcoming.  [default: the last]")
@click.option("--time", help="For a label file's task, any prediction time.")
@_dataset
@click.option("--label", help="The label to explain.  [default: the likeliest]")
@click.option("--size", default=8, help="How many codes and concepts to name.")
@_seed
@click.option("--html", type=_PAGE, help="Also save a page, which holds passages of the notes.")
@_export
@shows()
def patient(run: str | None, export: str | None, home: Home, **options: Any) -> object:
    """The visits, codes and note passages that drive a patient's score."""
    from kgtool.explanation.explainer import Explainer

    return Explainer(run, export=export, home=home).patient(**options)


@click.command()
@click.argument("subject", metavar="[RUN]", required=False)
@click.option("--output", type=_PAGE, help="[default: report.html in that folder]")
@_export
@shows()
def report(**options: Any) -> object:
    """Write a run, or a comparison's folder, as one HTML page. By default, the latest run."""
    from kgtool.report.command import write_report

    return write_report(**options)


@click.group()
def runs() -> None:
    """List or remove runs."""


@runs.command("list")
@shows()
def list_(home: Home) -> object:
    """The runs in the workspace and in its graph."""
    from kgtool.runs.listing import list_runs

    return list_runs(home)


@runs.command()
@click.argument("run")
@click.option("--files", is_flag=True, help="Delete its files too.")
@shows()
def remove(**options: Any) -> object:
    """Take RUN out of the graph, with its predictions, vectors and explanations."""
    from kgtool.runs.listing import remove_run

    return remove_run(**options)


COMMANDS: list[click.Command] = [predict, evaluate, write_meds, explain, report, runs]

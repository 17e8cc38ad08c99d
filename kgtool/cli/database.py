"""Commands for the server and for looking at the graph."""

import json
from pathlib import Path
from typing import Any

import click

from kgtool.cli.output import shows
from kgtool.text_table import text_table
from kgtool.workspace import Home


@click.group()
def db() -> None:
    """Manage the private Neo4j. Any command that needs it starts it."""


@db.command()
@shows()
def start(home: Home) -> object:
    """Start the server, downloading it on first use."""
    from kgtool.database import start_database

    return start_database(home)


@db.command()
@shows()
def stop(home: Home) -> object:
    """Stop the server."""
    from kgtool.database import stop_database

    return stop_database(home)


@db.command()
@shows()
def status(home: Home) -> object:
    """Say whether the server is running, and where."""
    from kgtool.database import database_status

    return database_status(home)


@db.command()
@click.argument("path", type=click.Path(path_type=Path))
@shows()
def dump(path: Path, home: Home) -> object:
    """Write the whole graph to a new file."""
    from kgtool.database import dump_database

    return dump_database(path, home=home)


@db.command()
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--replace", is_flag=True, help="Overwrite a database that holds data.")
@shows()
def restore(path: Path, replace: bool, home: Home) -> object:
    """Read the whole graph from a dump."""
    from kgtool.database import restore_database

    return restore_database(path, replace=replace, home=home)


def _rows_as_text(rows: list[dict[str, Any]]) -> str:
    if not rows:
        return "No rows."
    return text_table(list(rows[0]), ([_cell(value) for value in row.values()] for row in rows))


def _cell(value: object) -> object:
    plain = type(value) in (str, int, float)
    return value if plain else json.dumps(value, ensure_ascii=False)


@click.command()
@click.argument("cypher")
@shows(_rows_as_text)
def query(cypher: str, home: Home) -> list[dict[str, Any]]:
    """Run one Cypher statement, which may write."""
    from kgtool import database

    return database.query(cypher, home=home)


@click.command()
@click.argument("cypher", required=False)
@click.option("--open/--no-open", "launch", default=True, help="Open the link in a web browser.")
@shows()
def browse(cypher: str | None, launch: bool, home: Home) -> object:
    """Open Neo4j Browser, with a query or else the guide ready in its editor."""
    from kgtool import database

    return database.browse(cypher, launch=launch, home=home)


COMMANDS: list[click.Command] = [db, query, browse]

"""What all commands share: the options ``--home`` and ``--json``, and how results are shown."""

import dataclasses
import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

home_option = click.option(
    "--home",
    type=click.Path(file_okay=False, path_type=Path),
    help="The workspace.  [default: $KGTOOL_HOME, else the user's data folder]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")


def shows(
    render: Callable[[Any], str] = str,
) -> Callable[[Callable[..., Any]], Callable[..., None]]:
    """Give a command the shared options, and print what it returns as JSON or with ``render``.

    The command receives ``home``. Both options are also accepted before the command's name.
    """

    def decorate(function: Callable[..., Any]) -> Callable[..., None]:
        @functools.wraps(function)
        def run(*, home: Path | None, as_json: bool, **options: Any) -> None:
            shared = click.get_current_context().find_root().params
            result = function(home=home or shared["home"], **options)
            if as_json or shared["as_json"]:
                click.echo(json.dumps(result, default=_plain))
            else:
                click.echo(render(result))

        return home_option(json_option(run))

    return decorate


def _plain(value: object) -> object:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return str(value)

"""The command line. A command parses, calls one library function and shows the result.

Commands import the library inside their bodies, so that ``--help`` loads nothing heavy.
"""

import errno
import logging
import os
from typing import Any

import click

from kgtool.cli import comparison, data, database, explanation, learning, notes
from kgtool.cli.output import home_option, json_option
from kgtool.errors import KgtoolError

_OUT_OF_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe has gone
        except (KgtoolError, OSError) as error:
            message = str(error)
            if isinstance(error, OSError) and error.errno in _OUT_OF_SPACE:
                cause = os.strerror(error.errno)
                message = f"Out of space ({cause}). Free some, and run the command again."
            raise click.ClickException(message) from error


@click.group(
    cls=_Commands,
    commands=[
        command
        for stage in (comparison, data, database, explanation, learning, notes)
        for command in stage.COMMANDS
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="kgtool")
@home_option
@json_option
def main(**_: object) -> None:
    """Clinical knowledge graphs: load, extract, export, train, browse. Start with `demo`."""
    logger = logging.getLogger("kgtool")
    logger.handlers = [logging.StreamHandler()]
    logger.setLevel(logging.INFO)

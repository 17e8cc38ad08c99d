"""The one exception that users are meant to see."""

from collections.abc import Collection


class KgtoolError(Exception):
    """A problem that the user can fix. The message is one line: the cause, then the next step."""


def require_choice(what: str, value: str, choices: Collection[str]) -> str:
    """Return ``value`` if it is one of the ``choices``. ``what`` names it in the error."""
    if value not in choices:
        raise KgtoolError(f"There is no {what} named {value}. Choose from: {', '.join(choices)}.")
    return value

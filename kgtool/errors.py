"""The one exception that users are meant to see."""


class KgtoolError(Exception):
    """A problem that the user can fix. The message is one line: the cause, then the next step."""

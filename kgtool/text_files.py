"""Users' text files, which have to be UTF-8."""

import tomllib
from pathlib import Path
from typing import Any

from kgtool.errors import KgtoolError

# How a cell says yes or no, in small letters.
TRUE = frozenset({"1", "true", "t", "yes", "y"})
FALSE = frozenset({"0", "false", "f", "no", "n"})
SAVE_AS_UTF8 = 'Save it as UTF-8, which Excel calls "CSV UTF-8"'


def read_text(path: Path) -> str:
    """The text of the file ``path``, without any byte-order mark."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeError:
        raise not_utf8(path) from None


def read_toml(path: Path) -> dict[str, Any]:
    """The content of the file ``path``."""
    try:
        return tomllib.loads(read_text(path))
    except ValueError as error:
        raise KgtoolError(f"{path} is not a TOML file in UTF-8: {error}.") from error


def not_utf8(path: Path) -> KgtoolError:
    """The error for a file ``path`` in another encoding."""
    return KgtoolError(f"Cannot read {path}: it is not UTF-8 text. {SAVE_AS_UTF8}.")

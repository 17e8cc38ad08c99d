"""Users' text files, which have to be UTF-8."""

from pathlib import Path

from kgtool.errors import KgtoolError

SAVE_AS_UTF8 = 'Save it as UTF-8, which Excel calls "CSV UTF-8"'


def read_text(path: Path) -> str:
    """The text of the file ``path``, without any byte-order mark."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeError:
        raise not_utf8(path) from None


def not_utf8(path: Path) -> KgtoolError:
    """The error for a file ``path`` in another encoding."""
    return KgtoolError(f"Cannot read {path}: it is not UTF-8 text. {SAVE_AS_UTF8}.")

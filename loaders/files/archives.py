"""Zip archives, and telling whether two downloads hold the same bytes."""

import gzip
import hashlib
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from kgtool.errors import KgtoolError

Opener = Callable[[str], IO[bytes]]
_DEFLATE64 = 9  # what Windows uses past 2 GB


def open_zip(path: Path) -> zipfile.ZipFile:
    """Open the archive ``path``, or say that it is damaged."""
    if not zipfile.is_zipfile(path):
        raise KgtoolError(f"{path} is not a whole zip. Download it again, or give a folder.")
    with named_damage(path):
        return zipfile.ZipFile(path)


def open_plain(name: str) -> IO[bytes]:
    """Open the file ``name`` on disk, to read bytes."""
    return Path(name).open("rb")


def open_member(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    """The file ``name`` within ``archive``, as a stream."""
    try:
        return archive.open(name)
    except NotImplementedError:
        is_deflate64 = archive.getinfo(name).compress_type == _DEFLATE64
        cause = f"compressed with {'Deflate64' if is_deflate64 else 'a method'} that Python lacks"
    except RuntimeError:
        cause = "encrypted"
    raise KgtoolError(f"{archive.filename} is {cause}. Unpack it, and give the folder.")


@contextmanager
def named_damage(name: str | Path) -> Iterator[None]:
    """Blame the file ``name`` for compressed data that cannot be read."""
    try:
        yield
    except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error):
        raise KgtoolError(f"{name} is cut off or damaged. Download it again.") from None


def blocks(names: Iterable[str], open_file: Opener, size: int = 1 << 24) -> Iterator[bytes]:
    """The content of the files ``names``, end to end and unpacked, ``size`` bytes at a time.

    ``open_file`` opens one by its name, on disk or in an archive.
    """
    for name in names:
        with named_damage(name), open_file(name) as raw:
            file = gzip.GzipFile(fileobj=raw) if name.lower().endswith(".gz") else raw
            while block := file.read(size):
                yield block


def require_same(copies: list[list[str]], open_file: Opener) -> None:
    """Refuse to choose among ``copies`` of a table, each a list of files, unless all are alike.

    ``open_file`` opens a file by its name.
    """

    def digest(names: list[str]) -> bytes:
        total = hashlib.sha256()
        for block in blocks(names, open_file):
            total.update(block)
        return total.digest()

    first, *others = copies
    expected = digest(first) if others else None
    for other in others:
        if digest(other) != expected:
            raise KgtoolError(
                f"Both {first[0]} and {other[0]} are there, and they differ. Move one away."
            )

import fcntl
import os
import time

import pytest

from kgtool.stored import SCRATCH, replacing


def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(tmp_path):
    (path := tmp_path / "page.html").write_text("earlier")
    with pytest.raises(OSError), replacing(path) as scratch:
        scratch.write_text("ha")
        raise OSError
    assert path.read_text() == "earlier" and list(tmp_path.iterdir()) == [path]


def test_only_old_leftovers_are_swept(tmp_path):
    for name, days in {f"{SCRATCH}killed": 2, f"{SCRATCH}at-work": 0, ".mine": 2}.items():
        (tmp_path / name).mkdir()
        os.utime(tmp_path / name, (time.time() - days * 86_400,) * 2)
    with replacing(tmp_path / "new") as scratch:
        scratch.touch()
    assert {path.name for path in tmp_path.iterdir()} == {f"{SCRATCH}at-work", ".mine", "new"}


def test_what_is_synced_is_open_for_writing_as_windows_demands(tmp_path, monkeypatch):
    modes = []
    monkeypatch.setattr(os, "fsync", lambda file: modes.append(fcntl.fcntl(file, fcntl.F_GETFL)))
    with replacing(tmp_path / "file") as scratch:
        scratch.write_text("whole")
    assert modes and all(mode & os.O_ACCMODE != os.O_RDONLY for mode in modes)
    assert (tmp_path / "file").read_text() == "whole"

import hashlib

import pytest
from jgo.maven import _core as maven

from kgtool.database.provision import install
from kgtool.errors import KgtoolError


@pytest.mark.parametrize("cut_downloads", [1, 3])
def test_a_cut_download_is_never_installed(tmp_path, monkeypatch, cut_downloads):
    contents = iter([b"who"] * cut_downloads + [b"whole"])

    def download(artifact):
        jar = tmp_path / "neo4j.downloads" / artifact.filename
        jar.parent.mkdir(exist_ok=True)
        jar.write_bytes(next(contents))
        return jar

    monkeypatch.setattr(maven.Artifact, "resolve", download)
    pins, folder = {"org.example:part:1": hashlib.sha256(b"whole").hexdigest()}, tmp_path / "neo4j"
    if cut_downloads == 3:
        with pytest.raises(KgtoolError, match="wrong checksum"):
            install(pins, folder)
        assert not folder.exists()
    install(pins, folder)
    assert (folder / "lib" / "part-1.jar").read_bytes() == b"whole"

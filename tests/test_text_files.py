import pytest

from kgtool.errors import KgtoolError
from kgtool.export.labels import read_labels
from kgtool.export.split import read_split
from kgtool.text_files import read_toml


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
@pytest.mark.parametrize(
    ("read", "text"),
    [
        (read_labels, "code,label\n4280,Cœur\n"),
        (read_split, "patient,split\n" + "1,train\n" * 5000 + "Zoë,test\n"),
        (read_toml, "# Réglages\nnotes = false\n"),
    ],
    ids=["labels", "split", "settings"],
)
def test_another_encoding_is_told_which_to_save_in(tmp_path, read, text, encoding):
    (tmp_path / "file.txt").write_text(text, encoding=encoding)
    with pytest.raises(
        KgtoolError, match=r"file\.txt: it is not UTF-8 text.*Save it as.*CSV UTF-8"
    ):
        read(tmp_path / "file.txt")

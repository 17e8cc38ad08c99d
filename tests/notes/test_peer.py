import pytest

from kgtool.errors import KgtoolError
from kgtool.notes import peer
from tests.notes.dictionaries import installed, matched


@pytest.fixture(scope="module")
def quickumls(tmp_path_factory):
    try:
        peer.require_peer()
    except KgtoolError as error:
        pytest.skip(str(error))
    return installed(tmp_path_factory.mktemp("quickumls"), kind=peer.Peer)


def test_both_engines_agree_on_plain_text(quickumls, tmp_path):
    text = (
        "She has Asthma and gastroesophageal reflux diseases. There is no chest pain or fever. "
        "Cancer of the lung is unlikely."
    )
    ours = installed(tmp_path)
    assert quickumls(text) == ours(text)
    assert [cue for *_, cue in matched(ours, text)] == ["", "", "no", "no", "unlikely"]
    assert quickumls("") == ours("")


def test_a_note_past_spacys_limit_is_refused(quickumls):
    with pytest.raises(KgtoolError, match="1,000,000 characters"):
        quickumls("a " * 500_001)


def test_a_missing_peer_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(peer, "find_spec", lambda name: None)
    with pytest.raises(KgtoolError, match=r"kgtool\[quickumls\]"):
        peer.require_peer()

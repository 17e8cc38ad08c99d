import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgtool.errors import KgtoolError
from kgtool.notes import Matching
from kgtool.sources import PAPER_TYPES
from tests.notes.dictionaries import TERMS, installed, matched


@pytest.fixture(scope="module")
def matcher(tmp_path_factory):
    return installed(tmp_path_factory.mktemp("index"))


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("Fever, fever, FEVER", ["fever"] * 3),
        ("ALL relapsed", ["ALL"]),
        ("all labs", []),
        ("All labs", []),
        ("ALL LABS NORMAL", []),
        ("chest pain; pain in knee; pain at rest", ["chest pain", "pain", "pain"]),
        ("chest\n  pain", ["chest pain"]),
        ("Chest\nPain", ["pain"]),
        ("chest\n\npain", ["pain"]),
        ("cancer of the lung", ["cancer of lung"]),
        ("hepatitis A and hepatitis a while ago", ["hepatitis A", "hepatitis"]),
        ("Sjogren’s syndrome", ["Sjögren's syndrome"]),
        (unicodedata.normalize("NFD", "SJÖGREN'S SYNDROME"), ["Sjögren's syndrome"]),
        ("(fever)/cough,rash.IL-2", ["fever", "cough", "rash", "IL-2"]),
        ("feverish painter", []),
        ("no rash.,FEVER", ["rash"]),
        ("100 tablets", []),
        ("seen at [**Hospital 12**] and the hospital", ["hospital"]),
        ("[** fever", ["fever"]),
        ("患者は発熱している。 Рак 🙂", ["рак"]),
        ("", []),
        (" \n\0\ufeff", []),
    ],
)
def test_mentions(matcher, text, terms):
    assert [term for _, term, _ in matched(matcher, text)] == terms


def test_both_polarities_survive_with_their_offsets(matcher):
    found = matcher("🙂 İ No fever on arrival. Fever on day 3.")
    assert list(zip(*found, strict=True)) == [(7, 12, "C0", 1.0, "No"), (25, 30, "C0", 1.0, "")]


def test_similarity_is_jaccard_of_trigram_sets(matcher):
    assert matcher("gastroesophageal reflux diseases").similarities == [29 / 30]


@pytest.mark.parametrize(
    ("options", "text", "by_default", "with_option"),
    [
        ({"best_match": False}, "chest pain", 1, 2),
        ({"window": 7}, "loss of weight in old age group", 0, 1),
        ({"threshold": 0.7}, "fevers", 0, 1),
    ],
)
def test_each_setting_has_its_effect(matcher, tmp_path, options, text, by_default, with_option):
    assert len(matcher(text).cuis) == by_default
    assert len(installed(tmp_path, **options)(text).cuis) == with_option


def test_a_tie_goes_to_the_name_and_then_to_the_first_concept(tmp_path):
    matcher = installed(tmp_path, ["cold", "cold", "rale", "rale"], bonus=[0, 1e-6, 0, 0])
    assert matcher("cold, rale").cuis == ["C1", "C2"]


def test_terms_that_cannot_match_do_no_harm(tmp_path):
    matcher = installed(tmp_path, ["", "ab", "long " * 900, "a\0b", "  chest \t pain "])
    assert matcher("ab chest pain").cuis == ["C4"]


@pytest.mark.parametrize(
    "unit",
    ["No fever. ", "fever ", "no ", "a", "[**", "x: ", "(", "Pain\nand ", "pain resolved ", "熱"],
)
def test_a_10_mb_note(matcher, unit):
    """Each of these would take hours if any rule were quadratic."""
    repeats = 10_000_000 // len(unit.encode())
    assert len(matcher(unit * repeats).cuis) == repeats * len(matcher(unit).cuis)


WORDS = st.sampled_from([*TERMS, "no", "denies", "not seen", "-free", "[**", "**]", *":.,;()\n -"])


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(WORDS | st.text(max_size=3), max_size=30).map(" ".join))
def test_mentions_lie_in_order_inside_any_text(matcher, text):
    found = matcher(text)
    edges = [edge for span in zip(found.starts, found.ends, strict=True) for edge in span]
    assert [0, *edges, len(text)] == sorted([0, *edges, len(text)])
    assert all(cue in " ".join(text.replace("\0", " ").split()) for cue in found.cues)


@pytest.mark.parametrize(
    "options", [{"threshold": 0.2}, {"window": 0}, {"types": "fever"}, {"engine": "metamap"}]
)
def test_bad_settings_are_refused(options):
    with pytest.raises(KgtoolError, match=f"(?i){next(iter(options.values()))}"):
        Matching(**options)


def test_semantic_types():
    assert len(PAPER_TYPES) == 95
    assert Matching(types="t047, T184").accepted_types == ["T047", "T184"]
    assert Matching(types=["paper", "T116"]).accepted_types == sorted([*PAPER_TYPES, "T116"])
    assert Matching(types="all").accepted_types is None

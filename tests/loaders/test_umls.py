import gzip
import zipfile

import pytest

from kgtool.demo.generate import write_umls
from kgtool.errors import KgtoolError
from kgtool.loaders.umls import reader as umls
from kgtool.loaders.umls import rrf
from kgtool.loaders.umls.reader import read_umls
from tests.files import atom, relation, small_release, write_release

THREE = [atom("C1", "heart disease"), atom("C2", "β-blockade"), atom("C3", "heart failure")]


def test_a_row_and_its_mirror_are_one_fact_in_the_right_direction(stage, tmp_path):
    rows = [
        relation("C1", "CHD", "C3", "isa"),
        relation("C3", "PAR", "C1", "inverse_isa"),
        relation("C3", "PAR", "C1", sab="MTH"),
        relation("C3", "RO", "C2", "may_treat"),
        relation("C2", "RO", "C3", "may_be_treated_by"),
        relation("C1", "RN", "C2"),
        relation("C2", "RB", "C1"),
        relation("C1", "SY", "C3"),
        relation("C3", "SY", "C1"),
    ]
    staged = stage(read_umls, write_release(tmp_path, THREE, rows))
    assert staged.rows("FROM isa") == [("C3", "C1", ["MSH", "MTH"])]
    assert staged.rows("SELECT tail, rel, rela, head FROM related") == [
        ("C1", "SY", None, "C3"),
        ("C2", "RN", None, "C1"),
        ("C2", "RO", "may_treat", "C3"),
    ]


def test_a_fact_keeps_any_number_of_sources_up_to_the_limit(stage, tmp_path):
    rows = [relation("C1", "CHD", "C3", sab=f"S{number:03}") for number in range(257)]
    staged = stage(read_umls, write_release(tmp_path, THREE, rows[:256]))
    assert staged.rows("SELECT sources FROM isa") == [([row["sab"] for row in rows[:256]],)]
    with pytest.raises(KgtoolError, match="limit of 256"):
        stage(read_umls, write_release(tmp_path, THREE, rows))


def test_different_facts_about_one_pair_all_stay(stage, tmp_path):
    mirrors = {"may_treat": "may_be_treated_by", "may_prevent": "may_be_prevented_by"}
    rows = [relation("C3", "RO", "C2", rela) for rela in mirrors]
    rows += [relation("C2", "RO", "C3", rela) for rela in mirrors.values()]
    facts = stage(read_umls, write_release(tmp_path, THREE, rows)).rows("SELECT rela FROM related")
    assert {("may_treat",), ("may_prevent",)} <= set(facts)


def test_every_dropped_row_has_a_reason(stage, tmp_path):
    atoms = [*THREE, atom("C4", "old", suppress="O"), atom("C1", "cœur", "MSHFRE", lat="FRE")]
    rows = [
        relation("C1", "RO", "C1"),
        relation("C1", "RO", "C4"),
        relation("C1", "SIB", "C2"),
        relation("C1", "RO", "C2", suppress="Y"),
        relation("C1", "RO", "C2", sab="MSHFRE"),
    ]
    staged = stage(read_umls, write_release(tmp_path, atoms, rows))
    assert staged.dropped["MRCONSO"] == {"not English": 1, "suppressed or obsolete": 1}
    assert list(staged.dropped["MRREL"].values()) == [1] * 5
    assert staged.properties == {"sources": ["MSH"]}


def test_names_are_taken_literally(stage, tmp_path):
    names = ['"zorbix', "NA", "null", "a\\b", "line\u2028break"]
    release = write_release(tmp_path, [atom(f"C{i}", name) for i, name in enumerate(names)])
    assert [
        row[1] for row in stage(read_umls, release).rows("SELECT cui, name FROM concepts")
    ] == names


def test_without_its_preferred_atom_a_concept_takes_the_highest_ranked_name(stage, tmp_path):
    atoms = [
        atom("C1", "obsolete", suppress="O"),
        atom("C1", "low", "CSP", ts="S"),
        atom("C1", "low", "WHO", ts="S"),
        atom("C1", "high", "MTH", tty="PN", ts="S"),
    ]
    ranks = [
        {"rank": "0900", "sab": "MTH", "tty": "PN"},
        {"rank": "0020", "sab": "CSP", "tty": "PT"},
    ]
    definitions = [{"cui": "C1", "sab": "CSP", "def": "Said <b>so</b>."}]
    staged = stage(read_umls, write_release(tmp_path, atoms, MRRANK=ranks, MRDEF=definitions))
    assert staged.rows("SELECT name, synonyms, synonym_sources, definition FROM concepts") == [
        ("high", ["high", "low"], ["MTH", "CSP,WHO"], "Said <b>so</b>.")
    ]


@pytest.fixture
def in_parts(tmp_path):
    whole = write_release(tmp_path, THREE) / "MRCONSO.RRF"
    data = whole.read_bytes()
    whole.unlink()
    cuts = [0, data.index("β".encode()) + 1, len(data) - 20, len(data)]
    for part, start, end in zip(("aa", "ab", "ac"), cuts, cuts[1:], strict=False):
        (tmp_path / f"MRCONSO.RRF.{part}.gz").write_bytes(gzip.compress(data[start:end]))
    return tmp_path


def test_parts_are_joined_as_bytes(stage, in_parts):
    names = stage(read_umls, in_parts).rows("SELECT cui, name FROM concepts")
    assert names == [(row["cui"], row["str"]) for row in THREE]


@pytest.mark.parametrize("part", ["aa", "ab", "ac"])
def test_a_missing_part_is_named(stage, in_parts, part):
    (in_parts / f"MRCONSO.RRF.{part}.gz").unlink()
    with pytest.raises(KgtoolError, match=rf"MRCONSO.RRF.{part}\S* (is|may be) missing"):
        stage(read_umls, in_parts)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("MRREL.RRF", lambda data: data[:-9], "MRREL.RRF: it ends inside a row"),
        ("MRREL.RRF", lambda data: b"C1|C2|\n" + data, "MRREL.RRF: a row lacks its 16 fields"),
        ("MRREL.RRF", lambda data: data[2:], "rows without CUI1"),
        ("MRREL.RRF.gz", lambda data: gzip.compress(data)[:-9], "MRREL.RRF.gz is cut off"),
        ("MRCONSO.RRF", lambda data: data.replace(b"Heart", b"H\xe9art"), "not UTF-8"),
        ("MRCONSO.RRF", lambda data: b"", "no unsuppressed English name"),
        ("MRSTY.RRF.bak", lambda data: data, "has no MRSTY.RRF"),
    ],
)
def test_damage_is_named(stage, tmp_path, name, damage, message):
    original = small_release(tmp_path) / f"{name.partition('.')[0]}.RRF"
    data = original.read_bytes()
    original.unlink()
    (tmp_path / name).write_bytes(damage(data))
    with pytest.raises(KgtoolError, match=message):
        stage(read_umls, tmp_path)


def test_mrfiles_reveals_a_cut_between_rows(stage, tmp_path):
    write_release(tmp_path, THREE, MRFILES=[{"fil": "MRCONSO.RRF", "rws": 4}])
    with pytest.raises(KgtoolError, match="has 3 rows, and MRFILES lists 4"):
        stage(read_umls, tmp_path)
    assert stage(read_umls, tmp_path, trimmed=True).size("concepts") == 3


def test_a_zip_with_windows_line_ends_equals_the_folder(stage, tmp_path):
    folder = small_release(tmp_path / "META")
    with zipfile.ZipFile(tmp_path / "umls.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for file in folder.iterdir():
            archive.writestr(f"2025AB/META/{file.name}", file.read_bytes().replace(b"\n", b"\r\n"))
    zipped = stage(read_umls, tmp_path / "umls.zip")
    assert zipped.fingerprint() == stage(read_umls, folder).fingerprint()


def test_the_size_of_chunks_and_shares_changes_nothing(stage, tmp_path, monkeypatch):
    release = write_umls(tmp_path, concepts=2000)
    whole = stage(read_umls, release)
    monkeypatch.setattr(rrf, "_CHUNK", 10_000)
    monkeypatch.setattr(umls, "ROWS_PER_SHARE", 2000)
    pieces = stage(read_umls, release)
    assert (pieces.fingerprint(), pieces.counts) == (whole.fingerprint(), whole.counts)


def test_sources_are_chosen_by_their_abbreviation(stage, tmp_path):
    release = small_release(tmp_path)
    assert stage(read_umls, release, sources="msh").rows("SELECT cui FROM concepts") == [("C8",)]
    with pytest.raises(KgtoolError, match="Did you mean MSH"):
        stage(read_umls, release, sources="MeSH")


def test_a_heading_and_its_child_on_one_concept_stay_two_codes(stage, tmp_path):
    atoms = [
        atom("C1", "Hypertension", "ICD9CM", "401", "HT", aui="A1"),
        atom("C1", "Hypertension NOS", "ICD9CM", "401.9", aui="A2"),
        atom("C2", "Lymphatic biopsy", "ICD9CM", "40.11"),
        atom("C3", "Placeholder", "ICD9CM", "NOCODE"),
    ]
    rows = [relation("C1", "PAR", "C1", sab="ICD9CM", aui1="A2", aui2="A1")]
    staged = stage(read_umls, write_release(tmp_path, atoms, rows))
    assert staged.rows("FROM child_of") == [("ICD9CM:401.9", "ICD9CM:401")]
    assert staged.rows("FROM means") == [
        ("ICD9CM:401", "C1"),
        ("ICD9CM:401.9", "C1"),
        ("ICD9PROC:40.11", "C2"),
    ]


def test_a_branded_combination_reaches_its_own_class(stage, tmp_path):
    atoms = [
        atom("brand", "Percocet Oral Tablet", "RXNORM", "1", "SBD"),
        atom("drug", "acetaminophen / oxycodone Oral Tablet", "RXNORM", "2", "SCD"),
        atom("part", "oxycodone 5 MG", "RXNORM", "3", "SCDC"),
        atom("one", "oxycodone", "ATC", "N02AA05", "IN"),
        atom("both", "oxycodone and paracetamol", "ATC", "N02AJ17", "IN"),
    ]
    steps = [
        ("brand", "tradename_of", "drug"),
        ("brand", "consists_of", "part"),
        ("drug", "consists_of", "part"),
        ("drug", "has_ingredients", "both"),
        ("part", "has_ingredient", "one"),
    ]
    rows = [relation(head, "RO", tail, rela, "RXNORM") for tail, rela, head in steps]
    ndcs = [{"cui": "brand", "atn": "NDC", "sab": "RXNORM", "atv": "63481-623-70"}]
    staged = stage(read_umls, write_release(tmp_path, atoms, rows, MRSAT=ndcs))
    assert staged.rows("SELECT ndcs, classes FROM medicines WHERE cui = 'brand'") == [
        (["63481062370"], ["N02AJ"])
    ]

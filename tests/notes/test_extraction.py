import json
import shutil
import socket

import pytest

from kgtool.database import connect, finished_loads, stored_loads
from kgtool.demo.generate import write_mimic, write_umls
from kgtool.errors import KgtoolError
from kgtool.loading import load_mimic, load_umls
from kgtool.notes import annotate, annotator, extract, extraction
from kgtool.notes.storage import NoteStore
from tests.files import HEADERS, write_table
from tests.graphs import snapshot, wipe


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    write_umls(folder / "umls")
    write_mimic(folder / "mimic", patients=4, seed=1)
    return folder


@pytest.fixture(scope="module")
def loaded(server_home, files):
    wipe(server_home)
    load_umls(files / "umls", home=server_home)
    load_mimic(files / "mimic", home=server_home)
    return server_home


@pytest.fixture
def home(loaded, monkeypatch):
    """The loaded graph with nothing extracted. A batch holds two visits."""
    forget(loaded)
    monkeypatch.setitem(extraction.BATCH, "kgtool", 6)
    return loaded


def forget(home):
    with connect(home) as db:
        db.write("MATCH ()-[edge:MENTIONS]->() DELETE edge")
        db.write("MATCH (n:Load {source: 'notes'}) DELETE n")
        db.write("MATCH (n:Note {id: 'mine'}) DETACH DELETE n")
        db.write("MATCH (n:Visit|Note) REMOVE n.extraction, n.mention_cuis, n.mention_cues")


def assert_graph_agrees_with_annotate(db, **options):
    read, expected = annotator(home=db.workspace, **options), {}
    for row in db.read(
        "MATCH (v)-[:HAS_NOTE]->(note) RETURN v.id AS visit, note ORDER BY note.time"
    ):
        note = row["note"]
        mentions = read(note["text"]).mentions
        stored = (note[f"mention_{n}"] for n in ("starts", "ends", "cuis", "similarities", "cues"))
        assert list(zip(*stored, strict=True)) == [
            (m.start, m.end, m.cui, m.similarity, m.cue or "") for m in mentions
        ]
        for mention in mentions:
            expected.setdefault((row["visit"], mention.cui, mention.negated), note["time"])
    edges = db.read(
        "MATCH (v)-[e:MENTIONS {load: 'notes'}]->(c) RETURN v.id, c.cui, e.negated, e.first"
    )
    assert sorted(tuple(edge.values()) for edge in edges) == sorted(
        (*key, time) for key, time in expected.items()
    )
    return expected


def test_extraction_stores_what_annotate_finds(home, db, kgtool):
    result = json.loads(kgtool("extract", "--json").stdout)
    edges = assert_graph_agrees_with_annotate(db)
    assert result["edges"] == len(edges) and {negated for *_, negated in edges} == {True, False}
    loads, graph = finished_loads(db), snapshot(home)
    assert loads["notes"]["umls"] == loads["umls"]["fingerprint"]
    again = extract(home=home)
    assert (again.notes, again.unchanged) == (0, result["notes"])
    assert snapshot(home) == graph


def test_any_number_of_workers_and_dask_give_the_same_graph(home):
    from distributed import LocalCluster

    extract(home=home, workers=1)
    graph = snapshot(home)
    with LocalCluster(
        n_workers=2, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        for options in ({"workers": 4}, {"scheduler": cluster.scheduler_address}):
            forget(home)
            assert extract(home=home, **options).notes >= 20
            assert snapshot(home) == graph


def test_an_interrupted_extraction_is_marked_and_resumed(home, db, monkeypatch):
    extract(home=home)
    graph, write, batches = snapshot(home), NoteStore._send, iter(range(2))
    forget(home)

    def write_two(*arguments):
        if next(batches, None) is None:
            raise KeyboardInterrupt
        return write(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(NoteStore, "_send", write_two)
        extract(home=home)
    with pytest.raises(KgtoolError, match="unfinished"):
        finished_loads(db)
    assert extract(home=home).unchanged == 12
    assert snapshot(home) == graph


def test_other_settings_replace_mentions_but_not_the_users_edges(home, db):
    first = extract(home=home)
    fingerprint = stored_loads(db)["notes"]["fingerprint"]
    db.write("MATCH (v:Visit), (c:Concept) WITH v, c LIMIT 1 CREATE (v)-[:MENTIONS {own: 1}]->(c)")
    second = extract(home=home, types="T184")
    assert second.notes == first.notes and 0 < second.edges < first.edges
    assert_graph_agrees_with_annotate(db, types="T184")
    assert stored_loads(db)["notes"]["fingerprint"] != fingerprint
    assert db.read("MATCH ()-[e:MENTIONS {own: 1}]->() RETURN count(e) AS n") == [{"n": 1}]


def test_a_new_note_makes_only_its_visit_be_read_again(home, db):
    extract(home=home)
    db.write("""MATCH (v:Visit) WITH v LIMIT 1 CREATE (v)-[:HAS_NOTE]->(:Note {dataset: v.dataset,
        id: 'mine', time: v.admitted, text: 'No gout at first. Gout on day 3.'})""")
    assert extract(home=home).notes == 4
    assert_graph_agrees_with_annotate(db)


def test_annotate_on_the_command_line(kgtool, tmp_path):
    (tmp_path / "note.txt").write_bytes(b"\xef\xbb\xbfAsthma,\r\nno fever")
    asthma, fever = json.loads(kgtool("annotate", tmp_path / "note.txt", "--json").stdout)[
        "mentions"
    ]
    assert (asthma["start"], asthma["negated"], asthma["cue"]) == (0, False, None)
    assert fever | {"cui": ""} == {
        "start": 12, "end": 17, "text": "fever", "cui": "", "similarity": 1, "negated": True,
        "cue": "no",
    }  # fmt: skip
    assert fever["cui"] in kgtool("annotate", input="FEVER").stdout
    assert kgtool("annotate", "--sources", "ATC", input="fever").stdout == "No mentions.\n"
    assert kgtool("annotate", "--no-best-match", input="pulmonary edema").stdout.count("edema") == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["annotate"], "not UTF-8 at byte 2"),
        (["extract", "--sources", "SNOMED"], "Did you mean SNOMEDCT_US?"),
        (["extract", "--types", "T999"], "No concept has"),
        (["extract", "--workers", "0"], "at least one worker"),
    ],
)
def test_mistakes_get_one_line_and_change_nothing(kgtool, db, arguments, message):
    result = kgtool(*arguments, input=b"fi\xe8vre")
    assert result.exit_code == 1 and message in result.stderr.splitlines()[-1]
    assert "notes" not in stored_loads(db)


def test_an_absent_scheduler_leaves_a_finished_extraction_whole(home, db, monkeypatch):
    extract(home=home)
    monkeypatch.setattr("kgtool.notes.workers._CONNECT_SECONDS", 0.2)
    with socket.socket() as closed, pytest.raises(KgtoolError, match="No Dask scheduler"):
        closed.bind(("127.0.0.1", 0))
        extract(home=home, window=3, scheduler=f"tcp://127.0.0.1:{closed.getsockname()[1]}")
    assert finished_loads(db)["notes"]


# The tests below change what is loaded, so they come last.


def test_only_the_chosen_categories_are_read(home, db):
    found = extract(categories="discharge SUMMARY", home=home)
    read = "MATCH (n:Note) WHERE n.mention_cuis <> [] RETURN n.category AS name, count(*) AS notes"
    notes = found.notes - found.other_categories
    assert (
        db.read(read) == [{"name": "Discharge summary", "notes": notes}] and 0 < notes < found.notes
    )
    assert extract(categories="paper", home=home).edges > found.edges
    with pytest.raises(KgtoolError, match=r"category letters.*nursing"):
        extract(categories="Letters", home=home)


@pytest.mark.parametrize("index_deleted", [True, False])
def test_an_edited_synonym_makes_the_notes_be_read_again(home, db, index_deleted):
    first = extract(home=home)
    db.write(
        """MATCH (c:Concept)<-[:MENTIONS]-() WITH c LIMIT 1
        SET c.synonyms = c.synonyms + $word,
            c.synonym_sources = c.synonym_sources + c.synonym_sources[0]""",
        word="resting" if index_deleted else "denies",
    )
    if index_deleted:
        shutil.rmtree(home.root / "matchers")
    again = extract(home=home)
    assert again.notes == first.notes and again.mentions > first.mentions


def test_replaced_files_are_read_again(home, db, tmp_path):
    extract(home=home)
    load_umls(write_umls(tmp_path / "umls", concepts=50), replace=True, home=home)
    assert extract(home=home).unchanged == 0
    assert len(annotate("acute adenoadenalgia", home=home).mentions) == 1
    assert sum(path.is_dir() for path in (home.root / "matchers").iterdir()) == 1
    load_mimic(write_mimic(tmp_path / "other", patients=4, seed=2), replace=True, home=home)
    extract(home=home)
    assert assert_graph_agrees_with_annotate(db)
    none = write_mimic(tmp_path / "none", patients=4, seed=2, notes=False)
    write_table(none / "NOTEEVENTS.csv", HEADERS["noteevents"], [])
    load_mimic(none, replace=True, home=home)
    extract(home=home)
    assert not assert_graph_agrees_with_annotate(db) and finished_loads(db)["notes"]


def test_an_empty_graph_says_what_to_load(home):
    wipe(home)
    with pytest.raises(KgtoolError, match="kgtool load umls"):
        annotate("fever", home=home)
    with pytest.raises(KgtoolError, match="no notes"):
        extract(home=home)


def test_patients_without_notes_are_no_error(home, tmp_path):
    load_mimic(write_mimic(tmp_path, patients=2, notes=False), home=home)
    assert "nothing to read" in str(extract(home=home))

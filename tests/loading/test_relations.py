import pytest

import kgtool
from kgtool.demo.run import ENCODER
from kgtool.errors import KgtoolError
from tests.files import small_release, write_files, write_mimic3
from tests.graphs import snapshot, wipe

HEADER = "source,relation,target"
MAPS = f"""{HEADER}
    icd-10:I509,Maps to,ICD9CM:4280
    ICD9CM:428.0,is_a,Our groups:heart: all
    ICD9CM:038.9,is_a,Our groups:heart: all
    ICD9CM:038.9,is_a,Our groups:heart: all
    ICD9CM:038.9,same,ICD9CM:0389
    4280,is_a,C2
    ,is_a,C2"""
CAUSES = f"{HEADER}\nC3,may_cause,ICD9CM:038.9\nC3,worse_than,C1\nC404,may_cause,C3"
EDGES = """MATCH (a)-[e:RELATED {load: $name}]->(b)
    RETURN coalesce(a.cui, a.code) + ' ' + e.rela + ' ' + coalesce(b.cui, b.code) AS edge
    ORDER BY edge"""


def edges(home, name):
    return [row["edge"] for row in kgtool.query(EDGES, {"name": name}, home=home)]


@pytest.fixture
def files(tmp_path):
    return sorted(write_files(tmp_path / "relations", maps=MAPS, causes=CAUSES).iterdir())


def test_any_order_gives_one_graph_whose_export_has_the_relations(home, tmp_path, files):
    umls = small_release(tmp_path / "umls")
    mimic = write_mimic3(tmp_path / "mimic")
    assert kgtool.load_relations(files, home=home).unmatched[0].counts["CUI"] == 3
    kgtool.load_mimic(mimic, home=home)
    kgtool.load_umls(umls, home=home)
    first = snapshot(home)
    wipe(home)
    kgtool.load_umls(umls, home=home)
    kgtool.load_mimic(mimic, home=home)
    report = kgtool.load_relations(files, home=home)
    assert snapshot(home) == first
    assert edges(home, "maps") == [
        "038.9 is_a heart: all",
        "428.0 is_a heart: all",
        "I50.9 maps_to 428.0",
    ]
    assert report.tables[1].dropped == dict.fromkeys(
        ["incomplete row", "links an end to itself", "malformed end", "repeats another row"], 1
    )
    assert [each.examples for each in report.unmatched] == [
        {"CUI": ["C404"]}, {"ICD10CM": ["I50.9"], "OUR_GROUPS": ["heart: all"]},
    ]  # fmt: skip
    assert "CUI: 1 not in UMLS" in str(report) and "such as: 4280" in str(report)

    split = write_files(tmp_path, split="patient,split\n1,train") / "split.csv"
    graph = kgtool.export_graph(encoder=ENCODER, split=split, home=home).graph
    (related,) = graph.edges.values()
    pairs = set(map(tuple, graph.nodes["key"].to_numpy()[related.edge_index.T]))
    group = "OUR_GROUPS:heart: all"
    assert pairs >= {("C3", "ICD9CM:038.9"), ("C3", "C1"), ("C3", group), (group, "ICD9CM:038.9")}


def test_each_file_is_replaced_or_removed_on_its_own(home, tmp_path, files):
    kgtool.load_umls(small_release(tmp_path / "umls"), home=home)
    kgtool.load_relations(files[1], home=home)
    before = snapshot(home)
    kgtool.load_relations(files[0], home=home)
    assert kgtool.load_relations(files, home=home).method == "unchanged"
    files[0].write_text(f"{HEADER}\nC3,better_than,C1\n")
    with pytest.raises(KgtoolError, match=r"Give --replace .* would remove 2 RELATED"):
        kgtool.load_relations(files[0], home=home)
    kgtool.load_relations(files[0], replace=True, home=home)
    assert edges(home, "causes") == ["C3 better_than C1"] and len(edges(home, "maps")) == 3
    files[0].write_text(f"{HEADER}\n")
    kgtool.load_relations(files[0], replace=True, home=home)
    assert [line for line in snapshot(home) if '"source": "causes"' not in line] == before


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a", f"{HEADER}\n4280,is_a,428", "Most rows of .* have a malformed end"),
        ("a", HEADER, "has no row"),
        ("a", "source,target\nC1,C2", "lacks the column relation"),
        ("umls", CAUSES, "uses the name umls"),
    ],
)
def test_one_bad_file_keeps_all_from_loading(home, tmp_path, files, name, text, message):
    bad = write_files(tmp_path / "z", **{name: text}) / f"{name}.csv"
    with pytest.raises(KgtoolError, match=message):
        kgtool.load_relations([*files, bad], home=home)
    assert not kgtool.status(home).loads

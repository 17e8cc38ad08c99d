import json

import numpy as np
import pyarrow as pa
import pytest

from kgtool.data.export import open_export, write_export
from kgtool.errors import KgtoolError
from kgtool.export.split import hashed_split, read_split
from tests.exports import make_export, random_patients, visit


def senders(export, key):
    keys = export.graph.nodes["key"].to_numpy()
    pairs = keys[np.hstack([edges.edge_index for edges in export.graph.edges.values()])]
    return set(pairs[0][pairs[1] == key])


@pytest.mark.parametrize(("graph", "prefix"), [("umls", "C:"), ("icd-atc-co", "")])
def test_a_code_first_seen_later_receives_and_never_sends(tmp_path, graph, prefix):
    patients = {
        "a": ("train", [visit(0, ["428.0"])]),
        "b": ("test", [visit(0, ["428.1", "428.0"])]),
    }
    old, new, parent = (f"{prefix}ICD9CM:{code}" for code in ("428.0", "428.1", "428"))
    strict, paper = (make_export(tmp_path, patients, graph, p) for p in ("strict", "paper"))
    assert senders(strict, new) == senders(paper, new) == {parent}
    assert senders(paper, parent) - senders(strict, parent) == {new}
    assert senders(strict, old) == senders(paper, old) == {parent}


def test_a_code_without_a_concept_is_a_node_under_its_parent(tmp_path):
    export = make_export(tmp_path, {"a": ("train", [visit(0, ["428.3"])])})
    assert senders(export, "ICD9CM:428.3") == {"C:ICD9CM:428"}
    assert export.manifest["statistics"]["codes_with_concept_share"] == 0


@pytest.mark.parametrize(
    ("notes", "nodes", "isolated"), [([], 3, 0), ([("alone", False, 0)], 4, 0.25)]
)
def test_a_triangle_and_an_isolated_node(tmp_path, notes, nodes, isolated):
    closing = [("C:ICD9CM:401.1", "C:ICD9CM:root")] * 2
    export = make_export(
        tmp_path, {"a": ("train", [visit(0, ["401.1"], notes=notes)])}, relations=closing
    )
    data, statistics = open_export(export.path).to_hetero_data(), export.manifest["statistics"]
    assert data.validate()
    assert data["concept"].x.shape == (nodes, 24)
    assert data["concept", "related", "concept"].edge_index.shape == (2, 6)
    assert [statistics[name] for name in ("edges", "mean_degree", "isolated_share")] == [
        3,
        6 / nodes,
        isolated,
    ]
    (diagnosed,) = data["visit", "diagnosed", "concept"].edge_index[1]
    assert data["concept"].key[diagnosed] == "C:ICD9CM:401.1"


def test_a_concept_that_the_graph_lacks_is_named(tmp_path):
    export = make_export(tmp_path, {"a": ("train", [visit(0, ["401.1"]), visit(9, ["401.1"])])})
    place = export.visits.column_names.index("diagnoses")
    visits = export.visits.set_column(place, "diagnoses", pa.array([["C9"], ["C9"]]))
    (tmp_path / "apart").mkdir()
    with pytest.raises(KgtoolError, match="C9 is in 2 visits but not in the graph"):
        write_export(tmp_path / "apart", export.graph, visits, export.manifest)


def test_damaged_and_later_exports_are_refused(tmp_path):
    with pytest.raises(KgtoolError, match="no export yet"):
        open_export(home=tmp_path)
    export = make_export(tmp_path, random_patients(0))
    assert open_export(export.path.name, home=tmp_path).manifest == export.manifest
    visits = export.path / "visits.parquet"
    visits.write_bytes(visits.read_bytes()[:-9])
    with pytest.raises(KgtoolError, match=r"visits\.parquet is missing or changed"):
        open_export(home=tmp_path)
    (export.path / "manifest.json").write_text(json.dumps(export.manifest | {"format": 99}))
    with pytest.raises(KgtoolError, match="has format 99"):
        open_export(home=tmp_path)


def test_the_default_split_has_its_shares_and_never_changes():
    splits = [hashed_split(str(number)) for number in range(10_000)]
    assert [splits.count(name) for name in ("train", "validation", "test")] == pytest.approx(
        [7000, 1500, 1500], abs=120
    )
    assert "".join(split[1] for split in splits[:20]) == "rrrrrarrerrrrrrrrrre"


@pytest.mark.parametrize(
    "text",
    [
        "patient,split\n1,train\n2,validation\n",
        "My split\r\nSplit;SUBJECT_ID\r\nTRAIN;1.0\r\n;\r\nval;2\r\n",
    ],
)
def test_a_split_file_as_users_save_it(tmp_path, text):
    (tmp_path / "split.csv").write_bytes(text.encode())
    assert read_split(tmp_path / "split.csv") == {"1": "train", "2": "validation"}


@pytest.mark.parametrize(
    ("rows", "message"), [("1,train\n1,test", "in two splits"), ("1,fold0", "in the split fold0")]
)
def test_a_bad_split_file_is_refused(tmp_path, rows, message):
    (tmp_path / "split.csv").write_text(f"patient,split\n{rows}\n")
    with pytest.raises(KgtoolError, match=message):
        read_split(tmp_path / "split.csv")

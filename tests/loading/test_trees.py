import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgtool.loading.trees import CodeTrees

SHAPES = {
    "ICD9CM": r"([0-9]{3}|V[0-8][1-9]|E[0-9]{3})(\.[0-9]{1,2})?",
    "ICD9PROC": r"[0-9]{2}\.[0-9]{1,2}",
    "ICD10CM": r"[A-Z][0-9][0-9A-Z](\.[0-9X]{1,4})?",
    "ICD10PCS": r"[0-9A-Z]{7}",
    "ATC": r"[A-V][0-9]{2}[A-Z]{1,2}",
}


@pytest.mark.parametrize(
    ("system", "path"),
    [
        ("ICD9CM", "390-459.99 428 428.2 428.22"),
        ("ICD9CM", "E000-E999.9 E879 E879.8"),
        ("ICD9PROC", "35-39.99 36 36.0 36.05"),
        ("ICD10CM", "S00-T88 T36 T36.0 T36.0X5 T36.0X5A"),
        ("ATC", "C C07 C07A C07AB"),
    ],
)
def test_without_umls_prefixes_lead_to_the_chapter(system, path):
    parents = CodeTrees({}, []).parents([(system, path.split()[-1])])
    assert [code for _, code in parents] == [system, *path.split()]
    assert list(parents.values()) == [None, system, *path.split()[:-1]]


def test_a_code_that_umls_lacks_joins_its_tree_at_the_nearest_place():
    trees = CodeTrees({"ICD9CM": {"390-459.99", "420-429.99", "410-414.99", "410"}}, [])
    parents = trees.parents([("ICD9CM", "428"), ("ICD9CM", "410.1")])
    assert parents == {("ICD9CM", "410.1"): "410", ("ICD9CM", "428"): "420-429.99"}


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.data(), st.sampled_from(sorted(SHAPES)))
def test_any_code_reaches_its_root(data, system):
    code = data.draw(st.from_regex(SHAPES[system], fullmatch=True))
    parents = CodeTrees({}, []).parents([(system, code)])
    while parents[system, code]:
        code = parents[system, code]
    assert code == system

"""The open vocabularies and MIMIC's demos, without a server."""

import pytest

from kgtool.loaders.mimic.reader import read_mimic
from kgtool.loaders.staging import staging
from kgtool.loaders.umls.reader import read_umls
from kgtool.loading.drug_classes import DrugClassifier


@pytest.fixture(scope="module")
def classifier(shared_data, tmp_path_factory):
    with staging(tmp_path_factory.mktemp("umls")) as staged:
        read_umls(staged, shared_data / "open-rrf")
        assert [count.read for count in staged.counts[:2]] == [190_648, 264_118]
        assert staged.size("concepts") == 126_628
        rows = staged.sql.execute("SELECT ndcs, rxcuis, names, classes FROM medicines").fetchall()
    return DrugClassifier(([cell or [] for cell in row] for row in rows), [])


@pytest.mark.parametrize(("folder", "by_ndc"), [("mimic3-demo", 6366), ("mimic4-demo", 10_815)])
def test_ndcs_and_names_class_the_demos_orders(classifier, shared_data, tmp_path, folder, by_ndc):
    with staging(tmp_path) as staged:
        read_mimic(staged, shared_data / folder)
        orders = staged.sql.execute("SELECT ndc, name, route, main FROM orders").fetchall()
    assert (
        sum(classifier.classify(ndc, None, route)[0] == "ndc" for ndc, _, route, _ in orders)
        == by_ndc
    )
    named = [classifier.classify(None, name, route)[0] for _, name, route, main in orders if main]
    assert named.count("name") / len(named) > 0.68

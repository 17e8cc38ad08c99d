"""What Neo4j Browser shows on a metric's node."""

import pytest

from kgtool.evaluation import SLOPE
from kgtool.runs.publishing import _metric_caption


@pytest.mark.parametrize(
    ("metric", "value", "shown"),
    [("auroc", 0.836, "83.6%"), (SLOPE, 0.97, "0.97"), ("auroc", None, "undefined")],
)
def test_only_a_share_has_a_percent_sign(metric, value, shown):
    row = {"task": "mortality", "metric": metric, "value": value, "too_few": False}
    assert _metric_caption(row) == f"mortality {metric} {shown}"

import numpy as np
import pytest

from kgtool.export.records import _order


@pytest.mark.parametrize("spread", [3, 10**12])  # with the second, one key would overflow
def test_rows_are_ordered_as_by_lexsort(spread):
    rng = np.random.default_rng(spread)
    columns = np.array([rng.integers(3, size=3_000), *rng.integers(-spread, spread, (6, 3_000))])
    assert np.array_equal(columns[:, _order(list(columns))], columns[:, np.lexsort(columns[::-1])])

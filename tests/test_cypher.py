import pytest

from kgtool.cypher import statement


@pytest.mark.parametrize("slots", [{}, {"label": "Visit", "type": "NEXT"}, {"labels": "Visit"}])
def test_a_slot_that_is_missing_or_surplus_is_an_error(slots):
    with pytest.raises(ValueError, match=r"has the slots \['label'\]"):
        statement("load/owned_nodes", **slots)

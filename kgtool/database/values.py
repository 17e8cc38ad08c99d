"""Values on their way to and from the driver."""

import math
from itertools import chain
from typing import Any

from neo4j import graph, time

from kgtool.errors import KgtoolError

_SIMPLE = frozenset({str, int, bool, type(None)})


def storable(value: Any, name: str = "") -> Any:
    """``value`` with plain values for tensors and NumPy's.

    NaN and infinity are refused, under the ``name`` of their parameter.
    """
    if type(value) in _SIMPLE:
        return value
    if isinstance(value, dict):
        return {k: v if type(v) in _SIMPLE else storable(v, k) for k, v in value.items()}
    if isinstance(value, list | tuple):
        types = set(map(type, value))
        if types <= _SIMPLE or (types == {float} and math.isfinite(sum(value))):
            return value
        if types <= {list, type(None)}:  # short lists are checked far more quickly as one
            flat = list(chain.from_iterable(filter(None, value)))
            if storable(flat, name) is flat:
                return value
        return [storable(item, name) for item in value]
    if hasattr(value, "tolist"):
        return storable(value.tolist(), name)
    if isinstance(value, float) and not math.isfinite(value):
        raise KgtoolError(f"`{name}` is {value}, which kgtool does not store. Check its source.")
    return value


def native(value: Any) -> Any:
    """The driver's ``value`` in Python's own types.

    A node or an edge gives its properties, and a path its nodes and edges.
    """
    if type(value) in _SIMPLE:
        return value
    if isinstance(value, list):
        return value if _SIMPLE.issuperset(map(type, value)) else [native(item) for item in value]
    if isinstance(value, dict | graph.Node | graph.Relationship):
        return {key: native(item) for key, item in value.items()}
    if isinstance(value, graph.Path):
        steps = zip(value.relationships, value.nodes[1:], strict=True)
        return native([value.start_node, *(part for e, node in steps for part in (e.type, node))])
    if isinstance(value, time.DateTime | time.Date | time.Time):
        return value.to_native()
    return value


def json_safe(value: Any) -> Any:
    """A native value as JSON can hold it. Times become ISO 8601 text."""
    if isinstance(value, dict):
        return {key: json_safe(item) for key, item in value.items()}
    if isinstance(value, time.Duration):
        return value.iso_format()
    if isinstance(value, list | tuple):
        return [json_safe(item) for item in value]
    if type(value) in _SIMPLE or (isinstance(value, float) and math.isfinite(value)):
        return value
    return value.isoformat() if hasattr(value, "isoformat") else str(value)

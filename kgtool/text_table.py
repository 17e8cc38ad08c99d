"""Rows as aligned plain text."""

from collections.abc import Iterable, Sequence

from tabulate import tabulate


def text_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], labels: int | None = None
) -> str:
    """The ``rows`` under a ``header``. Numbers, and all past ``labels`` columns, go flush right."""
    values = list(rows)
    sides = []
    for column in range(len(header)):
        has_numbers = any(type(row[column]) in (int, float) for row in values)
        sides.append(
            "right" if has_numbers or (labels is not None and column >= labels) else "left"
        )
    lines = [header, *([_cell(value) for value in row] for row in values)]
    return tabulate(lines, tablefmt="plain", colalign=sides, disable_numparse=True)


def percent(share: float | None, sign: str = "") -> str:
    """A ``share`` in percent. With the ``sign`` ``+``, a positive one shows it too."""
    return "undefined" if share is None else f"{100 * share:{sign}.2f}"


def _cell(value: object) -> str:
    if type(value) is int:
        return f"{value:,}"
    return f"{value:.4f}" if isinstance(value, float) else str(value)

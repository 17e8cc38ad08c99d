"""Rows as aligned plain text."""

from collections.abc import Iterable, Sequence


def text_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], labels: int | None = None
) -> str:
    """Cells under their header. Numbers, and all past ``labels`` columns, go flush right."""
    values = list(rows)
    lines = [list(header), *([_cell(value) for value in row] for row in values)]
    columns = range(len(header))
    widths = [max(len(line[i]) for line in lines) for i in columns]
    sides = [">" if any(type(row[i]) in (int, float) for row in values) else "<" for i in columns]
    if labels is not None:
        sides[labels:] = ">" * len(sides[labels:])
    return "\n".join(
        "  ".join(f"{line[i]:{sides[i]}{widths[i]}}" for i in columns).rstrip() for line in lines
    )


def percent(share: float | None, sign: str = "") -> str:
    return "undefined" if share is None else f"{100 * share:{sign}.2f}"


def _cell(value: object) -> str:
    if type(value) is int:
        return f"{value:,}"
    return f"{value:.4f}" if isinstance(value, float) else str(value)

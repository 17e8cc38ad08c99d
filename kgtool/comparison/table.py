"""A comparison's rows, for the terminal and as Markdown, CSV and LaTeX."""

import csv
import re
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from kgtool.evaluation.rows import events_from_prevalence
from kgtool.evaluation.score_text import TOO_FEW, baseline, count, figure, span, unscored_share
from kgtool.stored import read_manifest, replacing, write_manifest
from kgtool.text_table import percent, text_table

FORMAT = 2
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
}


@dataclass(frozen=True)
class Row:
    """A test metric's mean and deviation over seeds, with its 95% interval over patients.

    ``difference`` is from the reference model, and ``seconds`` the mean time of training. The
    fields after that are those of a run's metrics. With ``too_few`` there is no interval or
    difference.
    """

    model: str
    graph: str
    task: str
    metric: str
    mean: float | None
    low: float | None
    high: float | None
    deviation: float | None
    difference: float | None
    difference_low: float | None
    difference_high: float | None
    seeds: int
    samples: int
    prevalence: float | None
    seconds: float
    events: int | None
    too_few: bool
    unscored: int | None
    baseline: float | None
    baseline_name: str | None


class Comparison(list[Row]):
    """The ``rows``, with the ``notes`` that belong beside them and the ``path`` of their folder."""

    def __init__(self, rows: list[Row], notes: list[str], path: Path) -> None:
        super().__init__(rows)
        self.notes = notes
        self.path = path

    @classmethod
    def load(cls, path: Path) -> "Comparison":
        """Open the comparison in the folder ``path``."""
        stored = read_manifest(path / "comparison.json", "comparison", FORMAT)
        rows = map(_migrated, stored["rows"]) if stored["format"] == 1 else stored["rows"]
        return cls([Row(**row) for row in rows], stored["notes"], path)

    @property
    def headlines(self) -> list[Row]:
        """The rows of each task's first metric."""
        headline = {row.task: row.metric for row in reversed(self)}
        return [row for row in self if row.metric == headline[row.task]]

    def __str__(self) -> str:
        header, *lines = cells(self.headlines)
        closing = f"Every metric, as Markdown, CSV and LaTeX: {self.path}"
        return "\n".join([text_table(header, lines, labels=4), "", *self.notes, closing])

    def save(self) -> None:
        self.path.mkdir(exist_ok=True)
        header, *lines = cells(self)
        markdown = [
            header,
            ["---"] * 4 + ["---:"] * (len(header) - 4),
            *([_markdown(c) for c in line] for line in lines),
        ]
        latex = [" & ".join(map(_latex, line)) + r" \\" for line in (header, *lines)]
        columns = "l" * 4 + "r" * (len(header) - 4)
        texts = {
            "table.md": [
                *(f"| {' | '.join(line)} |" for line in markdown),
                "",
                *map(_markdown, self.notes),
            ],
            "table.tex": [
                *(f"% {note}" for note in self.notes),
                rf"\begin{{tabular}}{{{columns}}}",
                latex[0] + r" \hline",
                *latex[1:],
                r"\end{tabular}",
            ],
        }
        for name, text in texts.items():
            with replacing(self.path / name) as scratch:
                scratch.write_text("\n".join(text) + "\n", encoding="utf-8")
        with (
            replacing(self.path / "table.csv") as scratch,
            scratch.open("w", encoding="utf-8", newline="") as file,
        ):
            writer = csv.DictWriter(file, [field.name for field in fields(Row)])
            writer.writeheader()
            writer.writerows({k: _no_formula(v) for k, v in asdict(row).items()} for row in self)
        stored = {"format": FORMAT, "notes": self.notes, "rows": list(map(asdict, self))}
        write_manifest(self.path / "comparison.json", stored)


def cells(rows: list[Row]) -> list[list[str]]:
    """The table of ``rows`` as text, with the header first."""
    header = [
        "task",
        "metric",
        "model",
        "graph",
        "mean ± sd",
        "95% interval",
        "difference",
        "baseline",
        "seeds",
        "events",
        "samples",
        "unscored",
        "prevalence",
        "seconds",
    ]
    return [header, *map(_line, rows)]


def _line(row: Row) -> list[str]:
    metric = row.metric
    deviation = "" if row.deviation is None else f" ± {figure(row.deviation, metric)}"
    paired = span(row.difference_low, row.difference_high, metric, "+")
    scores = [
        figure(row.mean, metric) + deviation,
        span(row.low, row.high, metric),
        "" if row.difference is None else f"{figure(row.difference, metric, '+')} ({paired})",
        baseline(row.baseline, row.baseline_name),
    ]
    if row.too_few and row.samples:
        scores = [TOO_FEW, "", "", ""]
    return [
        *(row.task, row.metric, row.model, row.graph, *scores),
        *(str(row.seeds), count(row.events), count(row.samples)),
        *(unscored_share(row.unscored, row.samples), percent(row.prevalence), f"{row.seconds:.0f}"),
    ]


def _migrated(row: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had no baselines or events. A binary task's events follow from its prevalence."""
    row = row | dict.fromkeys(["events", "unscored", "baseline", "baseline_name"])
    if not row["task"].startswith(("heart-failure", "readmission")):
        return row | {"too_few": False}
    events, too_few = events_from_prevalence(row["prevalence"], row["samples"])
    return row | {"events": events, "too_few": too_few}


def _markdown(text: str) -> str:
    return re.sub(r"[\\|<>*_`\[\]]", r"\\\g<0>", text)


def _latex(text: str) -> str:
    return re.sub(r"[\\~^±&%$#_{}]", lambda found: _LATEX.get(found[0], f"\\{found[0]}"), text)


def _no_formula(value: object) -> object:
    """A spreadsheet would run a cell of text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@")) else value

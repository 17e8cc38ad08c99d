"""A comparison's rows, for the terminal and as Markdown, CSV and LaTeX."""

import csv
import re
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from kgtool.stored import read_manifest, replacing, write_manifest
from kgtool.text_table import percent, text_table

FORMAT = 1
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
}


@dataclass(frozen=True)
class Row:
    """A test metric's mean and deviation over seeds, with its 95% interval over patients.

    ``difference`` is from the reference model, and ``seconds`` the mean time of training.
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


class Comparison(list[Row]):
    """The rows, with the ``notes`` that belong beside them and the folder of their files."""

    def __init__(self, rows: list[Row], notes: list[str], path: Path) -> None:
        super().__init__(rows)
        self.notes, self.path = notes, path

    @classmethod
    def load(cls, path: Path) -> "Comparison":
        stored = read_manifest(path / "comparison.json", "comparison", FORMAT)
        return cls([Row(**row) for row in stored["rows"]], stored["notes"], path)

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
    header = [
        "task",
        "metric",
        "model",
        "graph",
        "mean ± sd",
        "95% interval",
        "difference",
        "seeds",
        "samples",
        "prevalence",
        "seconds",
    ]
    return [header, *map(_line, rows)]


def _line(row: Row) -> list[str]:
    mean = percent(row.mean) + ("" if row.deviation is None else f" ± {percent(row.deviation)}")
    paired = (
        f"{percent(row.difference, '+')} ({_span(row.difference_low, row.difference_high, '+')})"
    )
    return [
        *(row.task, row.metric, row.model, row.graph, mean, _span(row.low, row.high)),
        "" if row.difference is None else paired,
        *(str(row.seeds), f"{row.samples:,}", percent(row.prevalence), f"{row.seconds:.0f}"),
    ]


def _span(low: float | None, high: float | None, sign: str = "") -> str:
    return "undefined" if low is None else f"{percent(low, sign)} to {percent(high, sign)}"


def _markdown(text: str) -> str:
    return re.sub(r"[\\|<>*_`\[\]]", r"\\\g<0>", text)


def _latex(text: str) -> str:
    return re.sub(r"[\\~^±&%$#_{}]", lambda found: _LATEX.get(found[0], f"\\{found[0]}"), text)


def _no_formula(value: object) -> object:
    """A spreadsheet would run a cell of text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@")) else value

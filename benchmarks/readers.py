"""Time each reader on one generated hospital, at two sizes, beside MIMIC's reader on the same rows.

With --labs, load MIMIC-IV's labevents instead, at this share of its 158 million rows.
"""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from benchmarks.pipeline_meter import measure
from kgtool.database import stop_database
from kgtool.demo.formats import FORMATS, make_hospital, write_hospital
from kgtool.text_table import text_table

MIMIC4_VISITS = 546_000
MIMIC4_LABS = 290, 60  # a visit's results, and how many tests they are drawn from
VISITS_EACH = 2.5


@contextmanager
def workspace(folder: Path) -> Iterator[Path]:
    """A workspace whose server runs, and holds something, so that every load goes over Bolt."""
    home = folder / "home"
    try:
        measure(home, "query", "CREATE (:Mine)")
        yield home
    finally:
        stop_database(home)


def load(home: Path, format_: str, files: Path, name: str) -> dict[str, float]:
    measured = measure(home, "load", format_, files, "--name", name)
    rows = sum(table["read"] for table in measured.output["tables"])
    return {"rows": rows, "seconds": measured.seconds, "gigabytes": measured.gigabytes}


def readers(folder: Path, patients: int) -> dict[str, dict[str, float]]:
    """The first, smallest round only warms the server up."""
    loads = {}
    with workspace(folder) as home:
        for size in (patients // 2, patients, 10 * patients):
            hospital = make_hospital(size)
            for format_ in FORMATS:
                files = write_hospital(hospital, folder / f"{format_}-{size}", format_)
                loads[format_, size] = load(home, format_, files, files.name)

    def rate(format_: str, size: int) -> float:
        return loads[format_, size]["rows"] / loads[format_, size]["seconds"]

    return {
        format_: {
            "rows a second": rate(format_, 10 * patients),
            "share of MIMIC's rate": rate(format_, 10 * patients) / rate("mimic", 10 * patients),
            "the same at a tenth": rate(format_, patients) / rate("mimic", patients),
            "time for ten times the rows": 10
            * rate(format_, patients)
            / rate(format_, 10 * patients),
        }
        for format_ in FORMATS
    }


def labs(folder: Path, share: float) -> dict[str, dict[str, float]]:
    hospital = make_hospital(round(share * MIMIC4_VISITS / VISITS_EACH), labs=MIMIC4_LABS)
    files = write_hospital(hospital, folder / "files", "mimic")
    del hospital
    with workspace(folder) as home:
        loaded = load(home, "mimic", files, "mimic4")
        exported = measure(home, "export", "--graph", "icd-atc")
    export = {"seconds": exported.seconds, "gigabytes": exported.gigabytes}
    return {"load": loaded, "export": loaded | export}


@click.command(context_settings={"show_default": True}, help=__doc__)
@click.option("--patients", default=1000, help="Of the smaller size. Each has about 230 rows.")
@click.option("--labs", "share", type=float, help="Such as 0.1.")
def main(patients: int, share: float | None) -> None:
    if "NEO4J_URI" in os.environ:
        raise click.ClickException("Unset NEO4J_URI: the benchmark would fill that database.")
    with tempfile.TemporaryDirectory() as folder:
        results = labs(Path(folder), share) if share else readers(Path(folder), patients)
    rows = [[name, *(f"{value:,.2f}" for value in row.values())] for name, row in results.items()]
    print(text_table(["", *next(iter(results.values()))], rows))
    print(json.dumps(results))


if __name__ == "__main__":
    main()

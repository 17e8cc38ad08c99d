"""Time every command, with its peak memory, on generated UMLS and MIMIC files.

Loads are compared with pandas and UNWIND … MERGE, and exports with reading one record an edge.
Full size is --scale 1. It needs about 70 GB of disk, and is best run with --no-baselines.
"""

import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import click
import pandas as pd

from benchmarks import pipeline_usual as usual
from benchmarks.pipeline_data import write_downloads
from benchmarks.pipeline_meter import measure
from kgtool.database import connect, stop_database
from kgtool.demo.run import ENCODER
from kgtool.export.command import export_graph
from kgtool.loading import load_mimic, load_umls
from kgtool.notes.engine import prepare_engine
from kgtool.notes.extraction import BATCH
from kgtool.notes.settings import Matching
from kgtool.notes.storage import NoteStore
from kgtool.text_table import text_table
from kgtool.workspace import Workspace

ONE_EPOCH = "[fine_tuning]\nepochs = 1\n"
ONLINE = ("online umls", "online mimic3 tables", "online mimic4", "online mentions")
_NOTES = """MATCH (visit:Visit)-[:HAS_NOTE]->(note)
    RETURN id(note), note.id, visit.id, toString(note.time)"""


class Pipeline:
    """``seconds`` and ``gigabytes`` are kgtool's, by step. ``baseline`` is the usual way's."""

    def __init__(self, data: Path, scratch: Path) -> None:
        self.data, self.scratch = data, scratch
        self.seconds: dict[str, float] = {}
        self.gigabytes: dict[str, float] = {}
        self.baseline: dict[str, float] = {}

    def commands(self, home: Path) -> None:
        """The way from the downloads to an explanation."""
        data, config = self.data, self.scratch / "one-epoch.toml"
        config.write_text(ONE_EPOCH)

        def run(step: str, *arguments: object) -> Any:
            return self._command(home, step, *(arguments or step.split()))

        run("--help")
        run("db start")
        run("load umls", "load", "umls", data / "umls")
        run("load mimic3 tables", "load", "mimic", data / "mimic3-tables")
        run("load mimic3 notes", "load", "mimic", data / "mimic3", "--replace")
        run("extract")
        run("export icd-atc-co", "export", "--graph", "icd-atc-co")
        run("export umls, embedding names", "export", "--encoder", ENCODER)
        export = Path(run("export umls", "export", "--encoder", ENCODER)["path"])
        run("train, one epoch a stage", "train", "--config", config, "--no-publish")
        run("publish")
        visits = pd.read_parquet(export / "visits.parquet", columns=["patient", "split"])
        patients = visits.query("split == 'test'")["patient"].unique()[:100]
        run("predict 100 patients", "predict", *patients)
        run("explain patient", "explain", "patient", patients[0], "--task", "readmission")
        run("explain concept", "explain", "concept", "ICD9CM:428.0")
        run("report")
        run("status")
        run("load mimic4", "load", "mimic", data / "mimic4")
        run("export icd-atc-co, mimic4", "export", "--graph", "icd-atc-co", "--dataset", "mimic4")

    def exports(self, home: Path) -> None:
        """Both sides run in this process, so that neither counts Python's start."""
        with connect(home) as db:
            for graph in ("icd-atc-co", "umls"):
                step, own = f"export {graph} from Python", {"dataset": "mimic3", "home": home}
                self._each(
                    self.seconds, {step: partial(export_graph, graph, encoder=ENCODER, **own)}
                )
                self._each(self.baseline, {step: partial(usual.read_rows, db, "mimic3", graph)})

    def loads(self) -> None:
        """Both sides write over Bolt from this process, in one order, each to a new server."""
        data = self.data
        with self._workspace("online") as home, connect(home) as db:
            db.write("CREATE (:Mine)")
            self._each(self.seconds, {
                "online umls": lambda: load_umls(data / "umls", home=home),
                "online mimic3 tables": lambda: load_mimic(data / "mimic3-tables", home=home),
                "online mimic3 notes": lambda: load_mimic(data / "mimic3", replace=True, home=home),
            })  # fmt: skip
            engine, store = prepare_engine(db, Matching()), NoteStore(db, "stamp", {})
            found = [(b, list(map(engine, b.texts))) for b in store.batches(BATCH["kgtool"])]
            columns = ["node", "row_id", "hadm_id", "time"]
            notes = pd.DataFrame(map(tuple, db.stream(_NOTES)), columns=columns)
            self._each(self.seconds, {
                "online mentions": lambda: list(store.write(found)),
                "online mimic4": lambda: load_mimic(data / "mimic4", home=home),
            })  # fmt: skip
        with self._workspace("usual") as home, connect(home) as db:
            self._each(self.baseline, {
                "online umls": lambda: usual.load_umls(db, data / "umls"),
                "online mimic3 tables": lambda: usual.load_mimic(db, data / "mimic3", "mimic3"),
                "online mimic3 notes": lambda: usual.load_notes(db, data / "mimic3", "mimic3"),
                "online mentions": lambda: usual.load_mentions(db, notes, found, "mimic3"),
                "online mimic4": lambda: usual.load_mimic(db, data / "mimic4", "mimic4"),
            })  # fmt: skip
        self.baseline["load umls"] = self.baseline["online umls"]

    def run(self, baselines: bool) -> None:
        with self._workspace("kgtool") as home:
            self.commands(home)
            if baselines:
                self.exports(home)
            self._command(home, "db dump", "db", "dump", self.scratch / "graph.dump")
        with self._workspace("restored") as home:
            measure(home, "db", "start")
            self._command(home, "db restore", "db", "restore", self.scratch / "graph.dump")
        if baselines:
            self.loads()

    def _command(self, home: Path, step: str, *arguments: object) -> Any:
        measured = measure(home, *arguments)
        self.seconds[step], self.gigabytes[step] = measured.seconds, measured.gigabytes
        if step == "load umls" and measured.admin_seconds:
            self.seconds["of which the importer"] = measured.admin_seconds
        print(f"{step}: {measured.seconds:.1f} s, {measured.gigabytes:.1f} GB", file=sys.stderr)
        return measured.output

    def _each(self, seconds: dict[str, float], steps: dict[str, Callable[[], object]]) -> None:
        for step, work in steps.items():
            started = time.perf_counter()
            work()
            seconds[step] = time.perf_counter() - started
            side = "" if seconds is self.seconds else ", the usual way"
            print(f"{step}{side}: {seconds[step]:.1f} s", file=sys.stderr)

    @contextmanager
    def _workspace(self, name: str) -> Iterator[Path]:
        """One server runs at a time."""
        home = Workspace.at(self.scratch / name).folder("")
        try:
            yield home
        finally:
            stop_database(home)
            shutil.rmtree(home)


@click.command(context_settings={"show_default": True}, help=__doc__)
@click.option("--scale", default=0.1, help="The share of the full size.")
@click.option("--baselines/--no-baselines", default=True)
@click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep the generated files here, for later runs at this scale.",
)
def main(scale: float, baselines: bool, data: Path | None) -> None:
    if "NEO4J_URI" in os.environ:
        raise click.ClickException("Unset NEO4J_URI: the benchmark would fill that database.")
    with tempfile.TemporaryDirectory() as folder:
        pipeline = Pipeline(data or Path(folder, "data"), Path(folder))
        write_downloads(pipeline.data, scale)
        pipeline.run(baselines)
    seconds, gigabytes, baseline = pipeline.seconds, pipeline.gigabytes, pipeline.baseline
    ratios = {step: baseline[step] / seconds[step] for step in baseline}
    rows = [
        [
            step,
            *(
                f"{side[step]:.1f}" if step in side else ""
                for side in (seconds, gigabytes, baseline, ratios)
            ),
        ]
        for step in seconds
    ]
    print(text_table(["step", "seconds", "GB", "usual way", "ratio"], rows))
    print(json.dumps({
        "scale": scale,
        "speedup_load": ratios.get("load umls"),
        "speedup_load_online": min(ratios[step] for step in ONLINE) if baselines else None,
        "speedup_export": ratios.get("export umls from Python"),
        "speedups": ratios,
        "seconds": seconds,
        "baseline_seconds": baseline,
        "gigabytes": gigabytes,
    }))  # fmt: skip


if __name__ == "__main__":
    main()

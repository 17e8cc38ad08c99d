"""What the graph is worth: mmugl beside its controls, on real patients, with paired intervals.

DATA holds open-rrf, relations, meps-transfer, nhds and mimic4-demo, as docs/knowledge.md describes.
While you tune, give --split validation.
"""

import json
from pathlib import Path

import click
import numpy as np
import torch

import kgtool
from benchmarks.knowledge_data import Case, Sources
from kgtool.evaluation.bootstrap import interval, resample
from kgtool.evaluation.metrics import SCORINGS
from kgtool.evaluation.scores import Scores
from kgtool.ragged import Array
from kgtool.text_table import text_table

MODELS = ("mmugl", "no-graph", "rewired", "no-knowledge")
COLUMNS = ["test set", "model", "score", "95% interval", "beside the first", "seconds"]


def resampled(case: Case, model: str, seed: int, split: str, home: Path) -> tuple[Array, float]:
    """One run's score in percent, as it is and then on each resample; and its seconds."""
    options = {"export": case.export.path, "seed": seed, "publish": False, "home": home}
    run = kgtool.train(case.task, model=model, **options)
    ((task, record),) = run.manifest["tasks"].items()
    if case.dataset:
        rows = kgtool.evaluate(run.path, dataset=case.dataset, home=home).predictions
        rows = rows[rows["visit"].isin(case.visits)] if case.visits else rows
    else:
        rows = run.predictions[run.predictions["split"] == split]
    table = rows.pivot(index=["patient", "visit"], columns="label", values=["score", "truth"])
    scores = Scores.of(*(torch.tensor(table[name].to_numpy(float)) for name in ("score", "truth")))
    metric = {case.metric: SCORINGS[record["scoring"]].plain[case.metric]}
    patients = table.index.get_level_values("patient").to_numpy()
    return 100 * resample(metric, scores, patients)[case.metric], run.seconds(task)


def spread(values: Array, sign: str = "") -> str:
    low, high = interval(values[1:])
    return f"{low:{sign}.2f} to {high:{sign}.2f}"


def difference(values: Array) -> str:
    return f"{values[0]:+.2f} ({spread(values, '+')})"


@click.command(context_settings={"show_default": True}, help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--gbert", type=click.Path(exists=True, path_type=Path), help="Adds its four rows.")
@click.option("--model", "models", multiple=True, help=f"[default: {', '.join(MODELS)}]")
@click.option("--seeds", default=3)
@click.option("--split", type=click.Choice(["test", "validation"]), default="test")
@click.option("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
@click.option("--home", type=click.Path(path_type=Path), required=True, help="A workspace for it.")
def main(
    data: Path,
    gbert: Path | None,
    models: tuple[str, ...],
    seeds: int,
    split: str,
    encoder: str,
    home: Path,
) -> None:
    sources = Sources(data, encoder, home.resolve())
    sources.load_knowledge()
    cases = (sources.gbert(gbert, split) if gbert else []) + sources.surveys()
    rows = []
    found: dict[str, dict[str, Array]] = {}
    for case in cases:
        own = found[case.title] = {}
        for model in models or (*MODELS, *case.baselines):
            runs = [resampled(case, model, seed, split, home) for seed in range(seeds)]
            values, seconds = (np.mean(each, axis=0) for each in zip(*runs, strict=True))
            beside = difference(values - next(iter(own.values()))) if own else ""
            title = "" if own else f"{case.title}, {case.metric}"
            own[model] = values
            name = Path(model).stem
            rows.append([title, name, f"{values[0]:.2f}", spread(values), beside, f"{seconds:.0f}"])
    print(text_table(COLUMNS, rows))
    if gbert:
        whole, recoded = found[cases[0].title], found[cases[2].title]
        for model in whole:
            print(
                f"Recoding changes {Path(model).stem} by", difference(recoded[model] - whole[model])
            )
    print(json.dumps({title: {m: v[0] for m, v in own.items()} for title, own in found.items()}))


if __name__ == "__main__":
    main()

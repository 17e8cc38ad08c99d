"""The medication task on the workspace's latest export: each model's mean and deviation over seeds.

A MODEL is a preset or a settings file. Finished runs are reused. While you tune, leave out --test.
"""

import json
from pathlib import Path

import click
import pandas as pd

import kgtool

METRICS = ["auprc", "f1@0.3", "jaccard@0.3"]


def scores(model: str, seed: int, splits: list[str]) -> dict[str, float]:
    run = kgtool.train("medication", model=model, seed=seed, publish=False)
    values = run.metrics.set_index(["split", "metric"])["value"]
    seconds = run.seconds("medication")
    return {f"{s} {m}": 100 * values[s, m] for s in splits for m in METRICS} | {"seconds": seconds}


@click.command(context_settings={"show_default": True}, help=__doc__)
@click.argument("models", metavar="MODEL...", nargs=-1, required=True)
@click.option("--seeds", default=3)
@click.option("--test", is_flag=True, help="Show the test split too.")
def main(models: tuple[str, ...], seeds: int, test: bool) -> None:
    summary, splits = {}, ["validation", "test"][: 1 + test]
    for model in models:
        runs = pd.DataFrame([scores(model, seed, splits) for seed in range(seeds)])
        cells = (f"{name} {each.mean():.2f} ± {each.std():.2f}" for name, each in runs.items())
        print(Path(model).stem, *cells, sep=" | ", flush=True)
        summary[Path(model).stem] = runs.to_dict("list")
    print(json.dumps(summary))


if __name__ == "__main__":
    main()

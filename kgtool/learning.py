"""`kgtool train`: fit a run, and publish it where its database is at hand."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from kgtool.errors import require_choice
from kgtool.export.folder import open_export
from kgtool.publishing import Published, if_at_hand, write_run
from kgtool.training import TASKS
from kgtool.training.config import Config, resolve
from kgtool.training.run import ASKED_FOR, Run
from kgtool.workspace import Home, Workspace


@dataclass(frozen=True)
class Trained(Run):
    """A run, with where to see it if it was published."""

    published: Published | None

    def __str__(self) -> str:
        later = f"Not published. Beside the export's database, run: kgtool publish {self.path}"
        return f"{super().__str__()}\n{self.published or later}"


def train(
    task: str | Iterable[str] | None = None,
    *,
    model: str | os.PathLike[str] = "mmugl",
    seed: int = 0,
    export: str | os.PathLike[str] | None = None,
    config: Config | None = None,
    notes: bool = True,
    horizon_days: float | None = None,
    device: str | None = None,
    publish: bool = True,
    home: Home = None,
) -> Trained:
    """Pretrain, fine-tune, evaluate and publish.

    ``model`` is a preset or a settings file, and ``config`` a file or mapping of changes to it. By
    default this takes the latest export, and every task that its data supports.
    """
    workspace = Workspace.at(home)
    wanted = [task] if isinstance(task, str) else list(task or TASKS)
    tasks = sorted({require_choice("task", name, TASKS) for name in wanted}, key=TASKS.index)
    options = {} if horizon_days is None else {"horizon_days": horizon_days}
    changes = config or {}, options | ({} if notes else {"notes": False})
    settings = {name: resolve(model, name, *changes) for name in tasks}
    opened = open_export(export, home=workspace)

    # PyTorch takes seconds to load, so mistakes in the arguments are reported first.
    from kgtool.training.fit import fit_run
    from kgtool.training.hardware import use_hardware

    with use_hardware(device) as hardware:
        run = fit_run(opened, Path(model).stem, settings, seed, hardware, workspace)
    (run.path / ASKED_FOR).touch()
    published = None
    if publish and hardware.leads:
        published = if_at_hand(run, workspace, lambda db: write_run(db, run))
    return Trained(run.path, run.manifest, published)

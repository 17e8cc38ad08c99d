"""`kgtool train`: fit a run, and publish it where its database is at hand."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from kgtool.data.export import open_export
from kgtool.errors import require_choice
from kgtool.runs.publishing import Published, if_at_hand, write_run
from kgtool.runs.run import Run, mark_latest
from kgtool.training import TASKS
from kgtool.training.config import Config, model_name, preset_of, require_same_model, resolve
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
    model: str | os.PathLike[str] | None = None,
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

    Args:
        task: One or several. By default, every task that the data supports.
        model: A preset or a settings file. By default ``config`` if it has a base, or ``mmugl``.
        seed: For the weights' start and every random draw.
        export: Its folder or name. By default, the latest.
        config: A file or mapping of changes to the model's settings.
        notes: Whether the notes' concepts are read, if the export has any.
        horizon_days: The days after a discharge that count as a readmission.
        device: ``cpu``, ``cuda`` or ``cuda:N``. By default, a GPU if one can be used.
        publish: Whether the run is written into the graph, if that holds the export's data.
        home: The workspace.
    """
    workspace = Workspace.at(home)
    config = config or {}
    if model is None:
        model = config if not isinstance(config, Mapping) and preset_of(config) else "mmugl"
    require_same_model(model, model_name(model), config)
    wanted = [task] if isinstance(task, str) else list(task or TASKS)
    tasks = sorted({require_choice("task", name, TASKS) for name in wanted}, key=TASKS.index)
    options = {} if horizon_days is None else {"horizon_days": horizon_days}
    changes = config, options | ({} if notes else {"notes": False})
    settings = {name: resolve(model, name, *changes) for name in tasks}
    opened = open_export(export, home=workspace)

    # PyTorch takes seconds to load, so mistakes in the arguments are reported first.
    from kgtool.runs.fit import fit_run
    from kgtool.training.hardware import use_hardware

    with use_hardware(device) as hardware:
        run = fit_run(opened, model_name(model), settings, seed, hardware, workspace)
    mark_latest(run)
    published = None
    if publish and hardware.leads:
        published = if_at_hand(run, workspace, lambda db: write_run(db, run))
    return Trained(run.path, run.manifest, published)

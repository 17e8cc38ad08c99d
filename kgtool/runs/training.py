"""`kgtool train`: fit a run, and publish it where its database is at hand."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kgtool.caller_state import preserved_environment
from kgtool.data.export import open_export
from kgtool.runs.publishing import Published, publish_if_database_matches, write_run
from kgtool.runs.run import Run, mark_latest
from kgtool.workspace import File, Home, Workspace

if TYPE_CHECKING:
    from kgtool.training.callback import Callback
    from kgtool.training.settings import Settings
    from kgtool.training.sources import Config

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trained(Run):
    """A run, with where to see it if it was published."""

    published: Published | None

    def __str__(self) -> str:
        later = f"Not published. Beside the export's database, run: kgtool publish {self.path}"
        return f"{super().__str__()}\n{self.published or later}"


@preserved_environment()
def train(
    task: File | Iterable[File] | None = None,
    *,
    model: File | None = None,
    seed: int = 0,
    export: File | None = None,
    config: "Config | None" = None,
    notes: bool = True,
    horizon_days: float | None = None,
    device: str | None = None,
    publish: bool = True,
    callback: "Callback | None" = None,
    home: Home = None,
) -> Trained:
    """Pretrain, fine-tune, evaluate and publish.

    Args:
        task: One or several: a name, a label file, a condition's TOML file or a ``module:Class``.
            By default, all that the data allows.
        model: A name, a settings file or a ``module:Class``. By default ``config`` if it has a
            base, or else ``mmugl``.
        seed: For the weights' start and every random draw.
        export: Its folder or name. By default, the latest.
        config: A file or mapping of changes to the model's settings.
        notes: Whether the notes' concepts may be read.
        horizon_days: The days after a discharge in which an outcome counts.
        device: ``cpu``, ``cuda`` or ``cuda:N``. By default, a GPU if one can be used.
        publish: Whether the run is written into the graph, if that holds the export's data.
        callback: Called with an ``EpochReport`` after each epoch. What it raises ends the training.
        home: The workspace.
    """
    workspace = Workspace.at(home)
    opened = open_export(export, home=workspace)

    # PyTorch takes seconds to load, so a missing export is reported first.
    from kgtool.runs.fit import fit_run
    from kgtool.training.hardware import use_hardware

    options: dict[str, object] = {} if notes else {"notes": False}
    if horizon_days is not None:
        options["horizon_days"] = horizon_days
    name, settings = _settings(task, model, config or {}, options)
    with use_hardware(device) as hardware:
        run = fit_run(opened, name, settings, seed, hardware, workspace, callback)
    mark_latest(run)
    published = None
    if publish and hardware.is_main_process:
        published = publish_if_database_matches(run, workspace, lambda db: write_run(db, run))
    return Trained(run.path, run.manifest, published)


def _settings(
    task: File | Iterable[File] | None,
    model: File | None,
    config: "Config",
    options: dict[str, object],
) -> "tuple[str, list[Settings]]":
    from kgtool.runs.task_files import chosen_tasks
    from kgtool.training.config import Configuration, require_read, require_same_model
    from kgtool.training.sources import model_name, preset_of

    wanted = chosen_tasks(task)
    if model is None:
        model = config if not isinstance(config, Mapping) and preset_of(config) else "mmugl"
    require_same_model(model, model_name(model), config, wanted)
    configuration = Configuration(model, config, options, tasks=wanted)
    require_read([configuration])
    settings = [configuration.settings(name) for name in configuration.tasks if name in wanted]
    if "horizon_days" in options and all(each.task.horizon is None for each in settings):
        logger.warning("--horizon does not change these tasks.")
    return configuration.name, settings

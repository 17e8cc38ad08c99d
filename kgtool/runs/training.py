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
    task: str | Iterable[str] | None = None,
    *,
    model: File | None = None,
    seed: int = 0,
    export: File | None = None,
    config: "Config | None" = None,
    notes: bool = True,
    horizon_days: float | None = None,
    device: str | None = None,
    publish: bool = True,
    home: Home = None,
) -> Trained:
    """Pretrain, fine-tune, evaluate and publish.

    Args:
        task: One or several, by name or as ``module:Class``. By default, all that the data allows.
        model: A name, a settings file or a ``module:Class``. By default ``config`` if it has a
            base, or else ``mmugl``.
        seed: For the weights' start and every random draw.
        export: Its folder or name. By default, the latest.
        config: A file or mapping of changes to the model's settings.
        notes: Whether the notes' concepts may be read.
        horizon_days: The days after a discharge in which a readmission or a death counts.
        device: ``cpu``, ``cuda`` or ``cuda:N``. By default, a GPU if one can be used.
        publish: Whether the run is written into the graph, if that holds the export's data.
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
        run = fit_run(opened, name, settings, seed, hardware, workspace)
    mark_latest(run)
    published = None
    if publish and hardware.is_main_process:
        published = publish_if_database_matches(run, workspace, lambda db: write_run(db, run))
    return Trained(run.path, run.manifest, published)


def _settings(
    task: str | Iterable[str] | None,
    model: File | None,
    config: "Config",
    options: dict[str, object],
) -> "tuple[str, list[Settings]]":
    from kgtool.tasks import TASKS, task_named
    from kgtool.training.config import Configuration, require_read, require_same_model
    from kgtool.training.sources import model_name, preset_of

    wanted = {
        task_named(name).name for name in ([task] if isinstance(task, str) else task or TASKS)
    }
    if model is None:
        model = config if not isinstance(config, Mapping) and preset_of(config) else "mmugl"
    require_same_model(model, model_name(model), config)
    configuration = Configuration(model, config, options)
    require_read([configuration])
    settings = [configuration.settings(name) for name in TASKS if name in wanted]
    if "horizon_days" in options and all(each.task.horizon is None for each in settings):
        logger.warning("--horizon does not change these tasks.")
    return configuration.name, settings

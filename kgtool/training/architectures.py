"""The models that the setting ``architecture`` can name."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kgtool.errors import KgtoolError
from kgtool.modalities import INPUTS
from kgtool.models.boosted_trees import BoostedTrees
from kgtool.models.frequency import Frequency, LastVisit
from kgtool.models.gbert import Gbert
from kgtool.models.gram import Gram
from kgtool.models.gru import FlatGru
from kgtool.models.knowledge import Knowledge
from kgtool.models.med2vec import Med2Vec
from kgtool.models.mime import Mime
from kgtool.models.mlp import Mlp
from kgtool.models.mmugl.model import Mmugl
from kgtool.models.mmugl.options import MmuglOptions
from kgtool.models.model import Estimator
from kgtool.models.options import ModelOptions
from kgtool.models.retain import Retain
from kgtool.models.target import Target
from kgtool.plugins import import_class, names_a_class

Builder = Callable[[Knowledge, Target, Any], Estimator]

ARCHITECTURES: dict[str, Builder] = {
    "frequency": Frequency,
    "last-visit": LastVisit,
    "mlp": Mlp,
    "boosted-trees": BoostedTrees,
    "gru": FlatGru,
    "gram": Gram,
    "med2vec": Med2Vec,
    "retain": Retain,
    "mime": Mime,
    "gbert": Gbert,
    "mmugl": Mmugl,
}
BUILT_IN = tuple(ARCHITECTURES)


class GeneralOptions(MmuglOptions):
    """For a model that declares none, and so may read any of these."""

    inputs: tuple[str, ...] = INPUTS

    def unread(self) -> set[str]:
        return set()


@dataclass(frozen=True)
class Architecture:
    """A model's ``name``, and the class or function that can ``build`` it."""

    name: str
    build: Builder

    @property
    def traits(self) -> type[Estimator]:
        """The class that says what it needs. A function has the defaults."""
        is_class = isinstance(self.build, type) and issubclass(self.build, Estimator)
        return self.build if is_class else Estimator  # type: ignore[return-value]

    @property
    def options(self) -> type[ModelOptions]:
        options = self.traits.Options or GeneralOptions
        if not (isinstance(options, type) and issubclass(options, ModelOptions)):
            raise KgtoolError(
                f"The Options of {self.name} must be a subclass of NetworkOptions or, for an "
                "Estimator, of ModelOptions. Both are in kgtool.models.options."
            )
        return options


def register_architecture(name: str, build: Builder) -> None:
    """Add a model of your own.

    Args:
        name: For ``--model``, and for ``architecture`` in a settings file.
        build: Its class, or a function that takes the same arguments and gives an instance.
    """
    if name in BUILT_IN:
        raise KgtoolError(f"The name {name} is taken. Give your model another one.")
    ARCHITECTURES[name] = build


def architecture_named(name: object, beside: Path | None = None) -> Architecture:
    """The one with this ``name``. A ``module:Class`` is also sought in the folder ``beside``."""
    if isinstance(name, str) and names_a_class(name):
        return Architecture(name, import_class(name, Estimator, beside))
    if not isinstance(name, str) or name not in ARCHITECTURES:
        raise KgtoolError(
            f"There is no architecture named {name}. Give your own as module:Class, register it "
            f"with kgtool.register_architecture, or choose from: {', '.join(ARCHITECTURES)}."
        )
    return Architecture(name, ARCHITECTURES[name])

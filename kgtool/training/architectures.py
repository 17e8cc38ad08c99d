"""The kinds of model that the setting ``architecture`` can name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from kgtool.data.cohort import Cohort
from kgtool.errors import KgtoolError
from kgtool.models.batch import Target
from kgtool.models.counting import Frequency, LastVisit
from kgtool.models.med2vec import Med2Vec
from kgtool.models.mime import Mime
from kgtool.models.mlp import Mlp
from kgtool.models.model import Model
from kgtool.models.recurrent import FlatVisits, GramVisits, RawVisits, Recurrent
from kgtool.models.retain import Retain
from kgtool.training.backbones import build_mmugl
from kgtool.training.hardware import Hardware
from kgtool.training.pretexts import med2vec_stage, reconstruction_stage
from kgtool.training.settings import Settings
from kgtool.training.trainer import Stage

Builder = Callable[[Cohort, Target, Settings], Model]


@dataclass(frozen=True)
class Architecture:
    """``pretext`` gives a stage whose objective's ``backbone`` the model's own is loaded from.

    One that ``replays`` has no auxiliary loss and reads nothing from the device, so a GPU can
    record its step.
    """

    build: Builder
    pretext: Callable[[Cohort, Settings, Hardware], Stage] | None = None
    needs_links: bool = False
    needs_code_labels: bool = False
    replays: bool = False


def register_architecture(name: str, build: Builder) -> None:
    """Let settings name a model of your own."""
    ARCHITECTURES[name] = Architecture(build)


def architecture_of(settings: Settings) -> Architecture:
    if settings.architecture not in ARCHITECTURES:
        raise KgtoolError(
            f"There is no architecture named {settings.architecture}. Register your own in Python "
            f"with kgtool.register_architecture, or choose from: {', '.join(ARCHITECTURES)}."
        )
    return ARCHITECTURES[settings.architecture]


def build_model(cohort: Cohort, target: Target, settings: Settings) -> Model:
    return architecture_of(settings).build(cohort, target, settings)


def cohort_options(settings: Settings) -> dict[str, Any]:
    """What the settings ask of the cohort."""
    links = architecture_of(settings).needs_links
    return {"notes": settings.notes, "keep": settings.backbone.keep_nodes, "links": links}


def _mlp(cohort: Cohort, target: Target, settings: Settings) -> Model:
    head = settings.head
    return Mlp(
        cohort.vocabulary,
        target,
        hidden=head.hidden,
        dropout=head.dropout,
        token_dropout=head.token_dropout,
    )


def _gru(cohort: Cohort, target: Target, settings: Settings) -> Model:
    vocabulary, width, chosen = cohort.vocabulary, settings.backbone.width, settings.baseline
    raw = chosen.activation == "raw"
    visits = (
        RawVisits(vocabulary)
        if raw
        else FlatVisits(vocabulary, width, chosen.activation, chosen.layers)
    )
    return Recurrent(
        visits,
        vocabulary.known if raw else width,
        settings.head.width,
        target,
        settings.head.dropout,
    )


def _gram(cohort: Cohort, target: Target, settings: Settings) -> Model:
    width, head = settings.backbone.width, settings.head
    return Recurrent(GramVisits(cohort.vocabulary, width), width, head.width, target, head.dropout)


def _med2vec(cohort: Cohort, target: Target, settings: Settings) -> Model:
    width, head = settings.backbone.width, settings.head
    visits = FlatVisits(cohort.vocabulary, width, "relu", layers=2)
    return Med2Vec(visits, width, head.width, target, head.dropout)


def _retain(cohort: Cohort, target: Target, settings: Settings) -> Model:
    return Retain(cohort.vocabulary, target, settings.backbone.width, settings.head.dropout)


def _mime(cohort: Cohort, target: Target, settings: Settings) -> Model:
    return Mime(
        cohort.vocabulary,
        target,
        width=settings.backbone.width,
        hidden=settings.head.width,
        dropout=settings.head.dropout,
        auxiliary=settings.baseline.auxiliary_loss,
    )


ARCHITECTURES = {
    "frequency": Architecture(lambda cohort, target, settings: Frequency(target)),
    "last-visit": Architecture(
        lambda cohort, target, settings: LastVisit(target), needs_code_labels=True
    ),
    "mlp": Architecture(_mlp, replays=True),
    "gru": Architecture(_gru, replays=True),
    "gram": Architecture(_gram, replays=True),
    "med2vec": Architecture(_med2vec, med2vec_stage, replays=True),
    "retain": Architecture(_retain, replays=True),
    "mime": Architecture(_mime, needs_links=True),
    "gbert": Architecture(build_mmugl, reconstruction_stage, replays=True),
    "mmugl": Architecture(build_mmugl, reconstruction_stage, replays=True),
}

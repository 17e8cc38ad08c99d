"""Plain text into mentions."""

from collections.abc import Callable
from typing import Unpack

from kgtool.database import connect
from kgtool.notes.engine import prepare_engine
from kgtool.notes.mentions import Annotation
from kgtool.notes.settings import Matching, MatchingOptions
from kgtool.workspace import Home


def annotate(text: str, *, home: Home = None, **options: Unpack[MatchingOptions]) -> Annotation:
    """The concepts of the loaded UMLS that a text mentions.

    Args:
        text: A note, or a part of one.
        home: The workspace.
        **options: The fields of :class:`Matching`.
    """
    return annotator(home=home, **options)(text)


def annotator(
    *, home: Home = None, **options: Unpack[MatchingOptions]
) -> Callable[[str], Annotation]:
    """As :func:`annotate` with this ``home`` and these ``options``, for many texts.

    The function that it returns needs no database.
    """
    settings = Matching(**options)
    with connect(home) as db:
        engine = prepare_engine(db, settings)
    return lambda text: Annotation.of(text, engine(text))

"""Notes into concepts with polarity."""

from kgtool.notes.annotation import annotate, annotator
from kgtool.notes.extraction import Extraction, extract
from kgtool.notes.mentions import Annotation, Mention
from kgtool.notes.negation import negation_cues
from kgtool.notes.settings import Matching

__all__ = [
    "Annotation",
    "Extraction",
    "Matching",
    "Mention",
    "annotate",
    "annotator",
    "extract",
    "negation_cues",
]

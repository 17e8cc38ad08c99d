"""Engines on small dictionaries, without a database."""

import pyarrow as pa

from kgtool.notes.matcher import Matcher
from kgtool.notes.settings import Matching

TERMS = [
    "fever", "pain", "chest pain", "asthma", "rash", "cough", "stroke", "pneumonia", "ALL",
    "hepatitis A", "hepatitis", "cancer of lung", "Sjögren's syndrome", "hospital", "100",
    "gastroesophageal reflux disease", "IL-2", "loss of weight in old age group", "рак",
]  # fmt: skip


def installed(folder, terms=TERMS, *, kind=Matcher, bonus=None, **options):
    """An engine whose CUIs are C0, C1 and so on, in the order of the terms."""
    dictionary = {
        "term": terms,
        "cui": [f"C{number}" for number in range(len(terms))],
        "bonus": bonus or [0.0] * len(terms),
    }
    kind.install(folder, pa.table(dictionary), Matching(**options))
    return kind(folder, Matching(**options))


def matched(engine, text):
    """Each mention as (its text, the term that it matched, its cue)."""
    return [
        (text[start:end], TERMS[int(cui[1:])], cue)
        for start, end, cui, _, cue in zip(*engine(text), strict=True)
    ]

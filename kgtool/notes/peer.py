"""The real QuickUMLS with negspacy: the reference, and the peer in the benchmark."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pyarrow as pa

from kgtool.errors import KgtoolError
from kgtool.notes.mentions import Found
from kgtool.notes.settings import Matching

_ONE_LINE = str.maketrans("\r\n", "  ")  # As in MMUGL, but no character moves.


def require_peer() -> None:
    """Say what is missing, before QuickUMLS fails halfway or downloads it unasked."""
    if not find_spec("quickumls"):
        raise KgtoolError("QuickUMLS is not installed. Run: pip install 'kgtool[quickumls]'")
    if not find_spec("en_core_web_sm"):
        raise KgtoolError("QuickUMLS needs a model. Run: python -m spacy download en_core_web_sm")
    from quickumls.core import nltk

    try:
        nltk.corpus.stopwords.words("english")
    except LookupError:
        message = "QuickUMLS needs stop words. Run: python -m nltk.downloader stopwords"
        raise KgtoolError(message) from None


class Peer:
    """QuickUMLS as installed with its options for lower case and for Unicode folding.

    It matches by these ``settings``, with the databases in ``folder``.
    """

    def __init__(self, folder: Path, settings: Matching) -> None:
        require_peer()
        from negspacy.negation import Negex, default_ts
        from quickumls import QuickUMLS

        self._matcher = QuickUMLS(
            str(folder),
            threshold=settings.threshold,
            window=settings.window,
            accepted_semtypes=None,  # The dictionary holds accepted concepts only.
        )
        self._negex = Negex(self._matcher.nlp, "negex", default_ts, span_keys=["mentions"])
        self._best_match = settings.best_match

    @staticmethod
    def install(folder: Path, dictionary: pa.Table, settings: Matching) -> None:
        """Write QuickUMLS's databases for a ``dictionary`` and these ``settings`` to ``folder``."""
        require_peer()
        from quickumls.core import unidecode
        from quickumls.install import parse_and_encode_ngrams
        from tqdm import tqdm

        flags = {"lowercase": "", "normalize-unicode": "", "database_backend": "unqlite"}
        for name, value in flags.items():
            (folder / f"{name}.flag").write_text(value, encoding="utf-8")
        rows = (
            (unidecode(row["term"].strip().lower()), row["cui"], (), row["bonus"])
            for batch in dictionary.to_batches(10_000)
            for row in batch.to_pylist()
        )
        parse_and_encode_ngrams(
            tqdm(rows, "Indexing", len(dictionary), unit=" terms", disable=None),
            str(folder / "umls-simstring.db"),
            str(folder / "cui-semtypes.db"),
            database_backend="unqlite",
        )

    def __call__(self, text: str) -> Found:
        document, candidates = self.match(text)
        # QuickUMLS leaves ties to the order of a set, which changes from process to process.
        best = [min(tied, key=lambda match: match["cui"]) for tied in candidates]
        starts, ends, cuis, similarities = (
            [match[key] for match in best] for key in ("start", "end", "cui", "similarity")
        )
        cues = self.cues(document, list(zip(starts, ends, strict=True)))
        return Found(starts, ends, cuis, similarities, cues)

    def match(self, text: str) -> tuple[Any, list[list[dict[str, Any]]]]:
        """spaCy's document of the ``text``, and each mention's best candidates, with ties."""
        if len(text) > (limit := self._matcher.nlp.max_length):
            raise KgtoolError(f"QuickUMLS reads {limit:,} characters at most. Use --engine kgtool.")
        document = self._matcher.nlp(text.translate(_ONE_LINE))
        # QuickUMLS's public match() ignores best_match and does not return the document.
        spans = self._matcher._match(document, best_match=self._best_match)
        tied = {
            (span[0]["start"], span[0]["end"]): [m for m in span if _rank(m) == _rank(span[0])]
            for span in spans
        }
        return document, [tied[span] for span in sorted(tied)]

    def cues(self, document: Any, spans: list[tuple[int, int]]) -> list[str]:
        """For each of the ``spans`` of a ``document``, negspacy's nearest trigger, or else ""."""
        mentions = [document.char_span(*span, alignment_mode="expand") for span in spans]
        document.spans["mentions"] = mentions
        self._negex(document)
        before, after, _ = self._negex.process_negations(document)

        def nearest(mention: Any) -> str:
            sentence = mention.sent
            triggers = [t for t in before if sentence.start <= t[1] < mention.start][-1:]
            _, start, end = (triggers or [t for t in after if t[2] > mention.end])[0]
            return str(document[start:end].text)

        return [nearest(mention) if mention._.negex else "" for mention in mentions]


def _rank(match: dict[str, Any]) -> float:
    return float(match["similarity"] + match["preferred"])

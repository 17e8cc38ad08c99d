"""Negation F1 on the NegEx test kit, beside negspacy's. The last line is JSON.

The kit is a tab-separated file of report number, concept, sentence and Affirmed or Negated.
"""

import argparse
import json
import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from sklearn.metrics import f1_score

from kgtool.notes import negation_cues


def read_kit(path: Path) -> pd.DataFrame:
    """The kit with each concept's span. It marks the span by writing it in capitals."""
    names = ["report", "concept", "sentence", "label"]
    kit = pd.read_csv(path, sep="\t", header=0, names=names, keep_default_na=False)
    return kit.assign(
        span=list(map(_locate, kit["concept"], kit["sentence"])),
        negated=kit["label"].str.strip() == "Negated",
        held_out=kit["report"] % 3 == 0,
    )


def predict(kit: pd.DataFrame, negated: Callable[[str, tuple[int, int]], bool]) -> list[bool]:
    """A concept that its sentence does not hold counts as affirmed, for either system."""
    rows = zip(kit["sentence"], kit["span"], strict=True)
    return [span is not None and negated(sentence, span) for sentence, span in rows]


def by_kgtool(sentence: str, span: tuple[int, int]) -> bool:
    return bool(negation_cues(sentence, [span])[0])


def by_negspacy() -> Callable[[str, tuple[int, int]], bool]:
    import spacy
    from negspacy.negation import Negex, default_ts

    nlp = spacy.load("en_core_web_sm", disable=["ner"])
    negex = Negex(nlp, "negex", default_ts)

    def negated(sentence: str, span: tuple[int, int]) -> bool:
        document = nlp(sentence)
        document.ents = [document.char_span(*span, "FINDING", alignment_mode="expand")]
        return bool(negex(document).ents[0]._.negex)

    return negated


def _locate(concept: str, sentence: str) -> tuple[int, int] | None:
    pattern = r"\s+".join(map(re.escape, concept.upper().split()))
    match = re.search(pattern, sentence) or re.search(pattern, sentence, re.IGNORECASE)
    return match.span() if match else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", type=Path)
    kit = read_kit(parser.parse_args().sentences)
    kit = kit.assign(kgtool=predict(kit, by_kgtool), negspacy=predict(kit, by_negspacy()))
    parts = {"all": kit, "development": kit[~kit["held_out"]], "held_out": kit[kit["held_out"]]}
    print(json.dumps({
        name: {
            "sentences": len(part),
            "negated": int(part["negated"].sum()),
            "not_located": int(part["span"].isna().sum()),
            "f1": round(f1_score(part["negated"], part["kgtool"]), 4),
            "f1_negspacy": round(f1_score(part["negated"], part["negspacy"]), 4),
        }
        for name, part in parts.items()
    }))  # fmt: skip


if __name__ == "__main__":
    main()

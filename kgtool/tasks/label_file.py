"""A table of labels as a task. Its prediction times may fall anywhere."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
import scipy.sparse

from kgtool.data.cohort import Cohort, LabelSet
from kgtool.errors import KgtoolError
from kgtool.ragged import Array
from kgtool.stored import fingerprint, reading, replacing
from kgtool.tasks.label_rows import Placed, place_rows, with_present
from kgtool.tasks.labels import Labels
from kgtool.tasks.task import Task, UnsupportedTask
from kgtool.text_files import FALSE, TRUE

MOST_LABELS = 1000
SEPARATORS = "[;|]"


@dataclass(frozen=True)
class LabelTable:
    """A label file as it was read.

    Attributes:
        rows: The text columns patient, visit and label, and time in seconds. Any may be null.
        several: A label is a list, with one of ``SEPARATORS`` between its names.
        names: Those of the file's columns, where it has one for each label.
    """

    rows: pd.DataFrame
    several: bool = False
    names: tuple[str, ...] = ()

    @classmethod
    def of_times(cls, patients: list[str], time: int | None = None) -> "LabelTable":
        """One that asks about each of the ``patients`` at this ``time``, and has no labels."""
        rows = pd.DataFrame({"patient": patients, "visit": None, "label": None}, dtype="str")
        return cls(rows.assign(time=pd.Series(time, rows.index, "Int64")))

    @property
    def fingerprint(self) -> str:
        """Equal for equal rows, however they were saved."""
        total = int(pd.util.hash_pandas_object(self.rows, index=False).to_numpy().sum())
        return fingerprint([total, self.several, self.names])

    def save(self, path: Path) -> None:
        """Write the Parquet file ``path``."""
        rows = self.rows.copy(deep=False)
        rows.attrs = {"several": self.several, "names": self.names}
        with replacing(path) as scratch:
            rows.to_parquet(scratch, compression="zstd", index=False)

    @classmethod
    def load(cls, path: Path) -> "LabelTable":
        """Read what ``save`` wrote to ``path``."""
        with reading(path):
            rows = pd.read_parquet(path)
        return cls(rows, rows.attrs.pop("several"), tuple(rows.attrs.pop("names")))


class LabelFile(Task):
    """Each row of a table is a sample, which sees all that was known at its time.

    The training patients' rows decide which labels there are, and of which kind.

    Attributes:
        table: The rows.
        present: Also predict from each patient's whole record, unless a row is in their last visit.
    """

    needs_dates = False
    anytime = True
    table: ClassVar[LabelTable]
    present: ClassVar[bool] = False
    placements: ClassVar["WeakKeyDictionary[Cohort, Placed]"]

    @classmethod
    def of(
        cls, name: str, table: LabelTable, definition: dict[str, Any] | None, present: bool = False
    ) -> type["LabelFile"]:
        """The task with this ``name``, ``table``, ``definition`` and ``present``."""
        own = {"name": name, "table": table, "definition": definition, "present": present}
        own |= {"placements": WeakKeyDictionary(), "__module__": __name__}
        return type(cls.__name__, (LabelFile,), own)

    def point_visits(self, cohort: Cohort) -> Array:
        return self.placed(cohort).visit

    def prediction_time(self, cohort: Cohort) -> Array:
        return self.placed(cohort).time

    def predictable(self, cohort: Cohort) -> Array:
        return np.ones(len(self.placed(cohort).visit), bool)

    def placed(self, cohort: Cohort) -> Placed:
        """The table's rows among the visits of the ``cohort``."""
        if cohort not in self.placements:
            placed = place_rows(self.table.rows, cohort, self.name)
            self.placements[cohort] = with_present(placed, cohort) if self.present else placed
        return self.placements[cohort]

    def labels(self, cohort: Cohort) -> Labels:
        placed = self.placed(cohort)
        training = placed.label[cohort.split[placed.visit] == "train"]
        label_set = cohort.label_set or self._label_set(training, placed.dropped)
        if self.table.names and (lacking := set(label_set.names) - set(self.table.names)):
            raise KgtoolError(f"The label file for {self.name} lacks the column {min(lacking)}.")
        # Each distinct text is read once.
        row, texts = pd.factorize(placed.label, use_na_sentinel=False)
        truth, is_unknown = _truth([None if pd.isna(t) else t for t in texts], label_set)
        is_blank = np.asarray(placed.label.isna())
        unscorable = {"no label": is_blank}
        noted = {}
        if label_set.output == "multilabel":
            noted["samples with a label that no training patient has"] = is_unknown[row]
            unscorable["no label"] = is_blank & bool(self.table.names)
        else:
            unscorable["a label that no training patient has"] = is_unknown[row]
        labels = Labels.multilabel(label_set.names, truth[row], unscorable=unscorable, noted=noted)
        kind: dict[str, Any] = {"output": label_set.output, "scoring": label_set.scoring}
        return replace(labels, dropped=placed.dropped, **kind)

    def _label_set(self, training: "pd.Series[str]", dropped: dict[str, int]) -> LabelSet:
        if self.table.names:
            return LabelSet("multilabel", list(self.table.names), "per label")
        texts = Counter(training.dropna().tolist())
        if not texts:
            counts = "".join(f"; {reason} {count:,}" for reason, count in dropped.items())
            raise UnsupportedTask(f"no training patient has a label{counts}")
        if self.table.several or any(re.search(SEPARATORS, text) for text in texts):
            names = self._names(name for text in texts for name in _parts(text))
            return LabelSet("multilabel", names, "per label")
        others = [text for text in texts if text.lower() not in TRUE | FALSE]
        if not others:
            return LabelSet("binary", [self.name], "binary")
        if len(texts) - len(others) > 1 and not all(re.fullmatch(r"-?\d+", t) for t in others):
            raise KgtoolError(
                f"The labels of {self.name} are yes or no, but {texts[others[0]]:,} training rows "
                f"have {others[0][:40]!r}. Correct those, or leave them blank."
            )
        return LabelSet("multiclass", self._names(texts), "classes")

    def _names(self, spellings: Iterable[str]) -> list[str]:
        """One for all that differ only in letter case, with numbers in their own order."""
        names = {name.lower(): name for name in sorted(spellings, reverse=True)}
        if not 0 < len(names) <= MOST_LABELS:
            raise UnsupportedTask(
                f"its training rows have {len(names):,} different labels, and 1 to "
                f"{MOST_LABELS:,} can be predicted"
            )
        return [
            names[key] for key in sorted(names, key=lambda n: n.zfill(20) if n.isdigit() else n)
        ]


def _parts(text: str) -> list[str]:
    return [part.strip() for part in re.split(SEPARATORS, text) if part.strip()]


def _truth(texts: list[str | None], label_set: LabelSet) -> tuple[scipy.sparse.csr_array, Array]:
    """``[texts, labels]``, and which of the texts name a label that is not in the set."""
    column = {name.lower(): number for number, name in enumerate(label_set.names)}
    if label_set.output == "binary":
        column = dict.fromkeys(TRUE, 0)
    truth = scipy.sparse.lil_array((len(texts), len(label_set.names)), dtype=bool)
    is_unknown = np.zeros(len(texts), bool)
    for row, text in enumerate(texts):
        if text is None or (label_set.output == "binary" and text.lower() in FALSE):
            continue
        for name in _parts(text) if label_set.output == "multilabel" else [text]:
            if name.lower() in column:
                truth[row, column[name.lower()]] = True
            else:
                is_unknown[row] = True
    return truth.tocsr(), is_unknown

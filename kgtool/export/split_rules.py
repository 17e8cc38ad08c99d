"""Splits by site or by time, for validation on other hospitals or on later years."""

import re
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa

from kgtool.data import FOLLOW_UP
from kgtool.data.manifest import SplitRule
from kgtool.data.visits import with_column
from kgtool.errors import KgtoolError
from kgtool.export.split import development_split, hashed

TEST_SHARE = 0.15


@dataclass(frozen=True)
class Rule:
    """A split ``by`` site or time, with any ``test`` sites or date that the user gave."""

    by: str
    test: str

    @classmethod
    def parse(cls, text: str) -> "Rule | None":
        """From ``text`` such as ``site``, ``site:A,B`` or ``time:2015-01-01``; else ``None``."""
        match = re.fullmatch(r"(site|time)(?::(.+))?", text)
        return cls(match[1], match[2] or "") if match else None

    def apply(
        self, visits: pa.Table, dataset: str, *, real_dates: bool
    ) -> tuple[pa.Table, SplitRule]:
        """The ``visits`` of a ``dataset``, which may lack ``real_dates``, split; and by what."""
        table = visits.select(["patient", "site", "admitted"]).to_pandas()
        is_later = pd.Series(False, table.index)
        if self.by == "site":
            test = self._sites(table, dataset)
            is_test = table["site"].isin(test).groupby(table["patient"]).transform("any")
        else:
            first = table.groupby("patient")["admitted"].transform("min")
            date = self._date(first[~table["patient"].duplicated()], dataset, real_dates)
            test = [date.isoformat(sep=" ").removesuffix(" 00:00:00")]
            is_test = first >= date
            is_later = table["admitted"] >= date
        others = table["patient"].map(development_split)
        splits = np.select([is_test, is_later], ["test", FOLLOW_UP], others.to_numpy(object))
        if not (is_test.any() and (splits == "train").any()):
            missing = "training" if is_test.any() else "test"
            raise KgtoolError(
                f"A split by {self.by} at {', '.join(test)} leaves no {missing} patient. "
                f"Give --split {self.by}:{'SITE' if self.by == 'site' else 'DATE'} another one."
            )
        visits = with_column(visits, "split", pa.array(splits, pa.string()))
        return visits, SplitRule(by=self.by, test=test)

    def _sites(self, table: pd.DataFrame, dataset: str) -> list[str]:
        """By default, as many in the order of their hashes as come closest to the test's share."""
        sizes = table.groupby("site")["patient"].nunique()
        if len(sizes) < 2:
            raise KgtoolError(
                f"{dataset} has under two sites. Load visits with the column site, or load the "
                "other hospital as a dataset of its own for `kgtool evaluate`."
            )
        if self.test:
            named = [site.strip() for site in self.test.split(",")]
            if unknown := [site for site in named if site not in sizes.index]:
                examples = ", ".join(sizes.nlargest(5).index)
                raise KgtoolError(f"{dataset} has no site {unknown[0]}. Its largest: {examples}.")
            return sorted(set(named))
        wanted = TEST_SHARE * sizes.sum()
        chosen = []
        for site in sorted(sizes.index, key=hashed):
            if sizes[site] < 2 * wanted:
                chosen.append(site)
                wanted -= sizes[site]
        return sorted(chosen or [str(sizes.idxmin())])

    def _date(self, first: "pd.Series[pd.Timestamp]", dataset: str, real_dates: bool) -> datetime:
        if not real_dates:
            raise KgtoolError(
                f"The dates of {dataset} are shifted or made up, so it cannot be split by time. "
                "Give --split a file."
            )
        if not self.test:
            cut: pd.Timestamp = first.sort_values().iloc[int((1 - TEST_SHARE) * len(first))]
            return cut.normalize().to_pydatetime()
        try:
            return datetime.fromisoformat(self.test).replace(tzinfo=None)
        except ValueError:
            raise KgtoolError(f"{self.test} is no date. Write --split time:YYYY-MM-DD.") from None

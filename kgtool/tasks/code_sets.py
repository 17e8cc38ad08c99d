"""From the codes and concepts that a user names to all the codes that stand for them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from kgtool.code_systems import system_named
from kgtool.data.graph import Graph
from kgtool.errors import KgtoolError

_TAKEN: "WeakKeyDictionary[Graph, dict[CodeSet, pd.Series[str]]]" = WeakKeyDictionary()


@dataclass(frozen=True)
class CodeSet:
    """A condition's definition.

    Attributes:
        codes: As ``SYSTEM:code``. Each takes its descendants, and what is equivalent to those in
            the systems of which no code is named.
        concepts: CUIs or names. Each takes its descendants and their equivalents, in any system.
        exclude: Codes that are not taken, nor their descendants.
    """

    codes: tuple[str, ...] = ()
    concepts: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for code in (*self.codes, *self.exclude):
            if not re.fullmatch(r"[^:]+:\s*\S.*", code):
                raise KgtoolError(f"The code {code} needs its system, as in ICD10CM:N17.")

    @property
    def systems(self) -> set[str]:
        """Those of the named codes."""
        return {_system(_plain(code)) for code in self.codes}

    def taken(self, graph: Graph) -> "pd.Series[str]":
        """Why each code of the ``graph`` is taken, or null. That follows from no other code."""
        found = _TAKEN.setdefault(graph, {})
        if self not in found:
            found[self] = self._take(graph)
        return found[self]

    def _take(self, graph: Graph) -> "pd.Series[str]":
        tree = _Taxonomy(graph)
        codes = tree.below(tree.keys_of_codes(self.codes))
        concepts = tree.below(key for name in self.concepts for key in tree.keys_of_concept(name))
        excluded = tree.below(tree.keys_of_codes(self.exclude))
        own = set(tree.lineage_of(self.codes))
        systems = self.systems
        reasons = []
        for key, equivalents in zip(graph.codes["key"], graph.equivalents, strict=True):
            reason = _reason(key, equivalents, concepts)
            if key in own:
                reason = _reason(key, (), codes)
            elif _system(key) not in systems:
                reason = _reason(key, equivalents, codes) or reason
            reasons.append(None if key in excluded else reason)
        return pd.Series(reasons, graph.codes.index, "str")

    def unmatched(self, graph: Graph) -> list[str]:
        """The named codes and concepts that no code of the ``graph`` is under or equivalent to."""
        tree = _Taxonomy(graph)
        missing = [code for code in self.codes if not tree.keys_of_codes([code])]
        for name in self.concepts:
            if not tree.keys_of_concept(name):
                close = get_close_matches(name.lower(), tree.names.dropna().unique(), n=1)
                missing.append(f"{name} (did you mean {close[0]}?)" if close else name)
        return missing


class _Taxonomy:
    def __init__(self, graph: Graph) -> None:
        self._codes = graph.codes
        taxonomy = graph.taxonomy
        self._children = defaultdict[str, list[str]](list)
        for table, column in ((taxonomy, "parents"), (graph.codes, "ancestors")):
            for key, parents in zip(table["key"].tolist(), table[column], strict=True):
                for parent in parents:
                    self._children[parent].append(key)
        named = pd.concat([table[["key", "name"]] for table in (taxonomy, graph.codes)])
        self.names = named.set_index("key")["name"].astype("str").str.lower()
        self._keys = {*self._children, *named["key"].tolist()}

    def keys_of_codes(self, codes: Collection[str]) -> list[str]:
        wanted = {_plain(code) for code in codes}
        return sorted(key for key in self._keys if key.upper().replace(".", "") in wanted)

    def keys_of_concept(self, name: str) -> list[str]:
        if (cui := name.strip().upper()) in self._keys:
            return [cui]
        return sorted(set(self.names.index[self.names == " ".join(name.lower().split())]))

    def below(self, tops: Iterable[str]) -> dict[str, str]:
        """The ``tops`` and their descendants, each with the top that it is under."""
        found = {key: key for key in tops}
        pending = list(found)
        for key in pending:  # grows as it is read
            for child in self._children.get(key, ()):
                if child not in found:
                    found[child] = found[key]
                    pending.append(child)
        return found

    def lineage_of(self, codes: Collection[str]) -> Iterable[str]:
        """The codes in use that are under these in their own tree."""
        tops = set(self.keys_of_codes(codes))
        rows = zip(self._codes["key"].tolist(), self._codes["ancestors"], strict=True)
        return [key for key, ancestors in rows if key in tops or not tops.isdisjoint(ancestors)]


def _reason(key: str, equivalents: Iterable[str], below: Mapping[str, str]) -> str | None:
    """A code with several equivalents in one system needs half of them to be in the set."""
    if key in below:
        return "named" if below[key] == key else f"under {below[key]}"
    for other in equivalents:
        if other in below:
            alike = [each in below for each in equivalents if _system(each) == _system(other)]
            if np.mean(alike) >= 0.5:
                return f"equivalent to {other}"
    return None


def _plain(code: str) -> str:
    system, _, own = code.partition(":")
    return f"{system_named(system)}:{own.strip().upper().replace('.', '')}"


def _system(key: str) -> str:
    return key.partition(":")[0]

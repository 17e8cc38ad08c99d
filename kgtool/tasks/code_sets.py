"""From the codes and concepts that a user names to all the codes that stand for them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from kgtool.code_systems import system_named, system_of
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
        return {system_of(_plain(code)) for code in self.codes}

    def taken(self, graph: Graph) -> "pd.Series[str]":
        """Why each code of the ``graph`` is taken, or null. That follows from no other code."""
        found = _TAKEN.setdefault(graph, {})
        if self not in found:
            found[self] = self._take(graph)
        return found[self]

    def _take(self, graph: Graph) -> "pd.Series[str]":
        keys = graph.codes["key"].tolist()
        tree = _Taxonomy(graph)
        named = tree.keys_of_codes(self.codes)
        own = set(named)
        codes = tree.below(named)
        concepts = tree.below(key for name in self.concepts for key in tree.keys_of_concept(name))
        excluded = tree.below(tree.keys_of_codes(self.exclude))
        systems = self.systems
        reasons = []
        for key, above, equivalents in zip(
            keys, graph.codes["ancestors"], graph.equivalents, strict=True
        ):
            reason = _reason(key, equivalents, concepts) if concepts else None
            if system_of(key) not in systems:
                reason = _reason(key, equivalents, codes) or reason
            elif key in own or not own.isdisjoint(above):
                reason = _reason(key, (), codes)
            reasons.append(None if key in excluded else reason)
        return pd.Series(reasons, graph.codes.index, "str")

    def unmatched(self, graph: Graph) -> list[str]:
        """The named codes and concepts that no code of the ``graph`` is under or equivalent to."""
        tree = _Taxonomy(graph)
        missing = [code for code in self.codes if not tree.keys_of_codes([code])]
        for name in self.concepts:
            if not tree.keys_of_concept(name):
                names = tree.edges["name"].dropna().str.lower().unique().tolist()
                close = get_close_matches(name.lower(), names, n=1)
                missing.append(f"{name} (did you mean {close[0]}?)" if close else name)
        return missing


class _Taxonomy:
    """A graph's, with the ancestors of its codes, which are all that an earlier export has."""

    def __init__(self, graph: Graph) -> None:
        own = graph.codes[["key", "name"]].assign(parent=graph.codes["ancestors"])
        self.edges = pd.concat([graph.taxonomy, own.explode("parent").astype("str")])
        self._keys = pd.concat([self.edges["key"], self.edges["parent"]]).dropna()
        self._plain = self._keys.str.upper().str.replace(".", "")

    def keys_of_codes(self, codes: Iterable[str]) -> list[str]:
        return sorted(set(self._keys[self._plain.isin([_plain(code) for code in codes])]))

    def keys_of_concept(self, name: str) -> list[str]:
        if (self._keys == (cui := name.strip().upper())).any():
            return [cui]
        is_named = self.edges["name"].str.lower() == " ".join(name.lower().split())
        return sorted(set(self.edges["key"][is_named]))

    def below(self, tops: Iterable[str]) -> dict[str, str]:
        """The ``tops`` and their descendants, each with the top that it is under."""
        found = {key: key for key in tops}
        level = list(found)
        while level:
            children = self.edges[self.edges["parent"].isin(level)][["key", "parent"]].to_numpy()
            new = {key: found[parent] for key, parent in children if key not in found}
            found |= new
            level = list(new)
        return found


def _reason(key: str, equivalents: Iterable[str], below: Mapping[str, str]) -> str | None:
    """A code with several equivalents in one system needs half of them to be in the set."""
    if key in below:
        return "named" if below[key] == key else f"under {below[key]}"
    for other in equivalents:
        if other in below:
            alike = [each in below for each in equivalents if system_of(each) == system_of(other)]
            if np.mean(alike) >= 0.5:
                return f"equivalent to {other}"
    return None


def _plain(code: str) -> str:
    system, _, own = code.partition(":")
    return f"{system_named(system)}:{own.strip().upper().replace('.', '')}"

"""Another dataset's codes as a run's labels, such as ICD-10's I50.9 as ICD-9's 428.0."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from kgtool.code_systems import system_of
from kgtool.data.graph import Graph
from kgtool.data.manifest import ExportManifest
from kgtool.modalities import CORE, MODALITIES


def with_matched_labels(
    graph: Graph, stored: int, frequencies: Mapping[str, float], about: ExportManifest
) -> Graph:
    """Let each new code count as the label that is its nearest ancestor, or else its equivalent.

    Args:
        graph: A run's, extended.
        stored: How many of its codes the run had. Those stay as they are.
        frequencies: Of the labels in training. Among several equivalents, the commonest counts.
        about: The manifest of the run's export.
    """
    codes = graph.codes
    parents = defaultdict[str, list[str]](list)
    for key, parent in graph.taxonomy[["key", "parent"]].dropna().to_numpy():
        parents[key].append(parent)
    equivalents = graph.equivalents
    matched = {}
    for kind in (str(MODALITIES[name].kind) for name in CORE):
        names = graph.label_names(kind)
        label_of = {name: name for name in names}  # a group may be named as an ancestor
        label_of |= zip(codes["key"][names.index], names, strict=True)
        is_chosen = kind in about.get("labels", {}).get("labels", {})
        new = codes.iloc[stored:]
        for row, ancestors in new["ancestors"][new["kind"] == kind].items():
            assert isinstance(row, int)
            own = [label_of.get(key) for key in ancestors if key in label_of][:1]
            others = own or [_label_above(key, parents, label_of) for key in equivalents[row]]
            votes = Counter(label for label in others if label)
            # Few of its equivalents may be on a short list, without it being that label.
            enough = [label for label, n in votes.items() if 2 * n >= len(others) or not is_chosen]
            if enough:
                matched[row] = max(enough, key=lambda label: frequencies.get(label, 0))
    group = pd.Series(matched, codes.index, "str")
    label = codes["label"] | group.notna()
    group = group.fillna(codes["group"]) if "group" in codes else group
    return replace(graph, codes=codes.assign(label=label, group=group))


def _label_above(
    key: str, parents: Mapping[str, list[str]], label_of: Mapping[str, str]
) -> str | None:
    """That of the code, or of its nearest ancestor in its own system."""
    system = system_of(key)
    lineage = [key]
    for each in lineage:  # grows as it is read
        if each in label_of:
            return label_of[each]
        above = (parent for parent in parents.get(each, ()) if parent.startswith(f"{system}:"))
        lineage += [parent for parent in above if parent not in lineage]
    return None

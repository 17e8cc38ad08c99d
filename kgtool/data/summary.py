"""An export's manifest as text."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from kgtool.data.manifest import ExportManifest, RelationStatistics
from kgtool.text_table import text_table

_SPLIT_RULES = {
    "site": "The test patients are those who have a visit at the sites {}.",
    "time": "Test patients were first seen from {} on. Others' later visits give only outcomes.",
}


def summary(about: ExportManifest) -> str:
    """What ``kgtool export`` says of the export with the manifest ``about``."""
    graph = about["statistics"]
    shares = (f"{name} {share:.0%}" for name, share in about["inputs"].items() if share)
    lines = [
        f"{about['dataset']}, graph {about['graph']}, protocol {about['protocol']}",
        f"{graph['nodes']:,} nodes, {graph['edges']:,} edges, "
        f"mean degree {graph['mean_degree']:.2f}, {graph['isolated_share']:.1%} isolated",
        f"{graph['codes']:,} codes, {graph['codes_with_concept_share']:.1%} of them in UMLS; "
        f"{graph['mentions']:,} note concepts in visits",
        f"Visits with each input: {', '.join(shares)}",
    ]
    if "relations" in about:
        lines += _relation_lines(about["relations"])
    if query := about.get("query"):
        lines.append(f"{query['name']} keeps {query['kept']:,} of {query['patients']:,} patients.")
    if rule := about.get("split_rule"):
        lines.append(_SPLIT_RULES[rule["by"]].format(", ".join(rule["test"])))
    if left_out := about.get("patients_left_out"):
        lines.append(f"{left_out:,} patients are left out: the split omits them.")
    lines += [f"{n:,} visits are flagged {flag}." for flag, n in about.get("lacking", {}).items()]
    if "cohort" in about:
        lines += _cohort_lines(about["cohort"])
    if "labels" in about:
        lines += _label_lines(about["labels"])
    splits = text_table(
        ["split", "patients", "visits", "share of nodes used", "share of its nodes unseen"],
        [[name, *counts.values()] for name, counts in about["splits"].items()],
    )
    return "\n".join([*lines, "", splits])


def _relation_lines(about: RelationStatistics) -> Iterator[str]:
    counts = Counter(about["edges"])
    commonest = ", ".join(f"{name} {count:,}" for name, count in counts.most_common(6))
    yield f"{counts.total():,} typed edges of {len(counts):,} relations: {commonest or 'none'}"
    for reason, count in about["left_out"].items():
        yield f"  {count:,} more are left out, as {reason}"


def _cohort_lines(flow: dict[str, Any]) -> Iterator[str]:
    yield f"\nCohort {flow['name']}: {flow['kept']:,} of {flow['patients']:,} patients"
    for rule, count in flow["removed"].items():
        yield f"  {count:,} only train, as they have {rule}"
    if "forced" in flow:
        yield f"  {flow['forced']:,} are forced into training; ids differ from the published split"
    if count := flow.get("not_held_out"):
        yield f"  {count:,} that the split holds out are outside the cohort, and so train"


def _label_lines(about: dict[str, Any]) -> Iterator[str]:
    counts = {kind: about["labels"].get(kind, "default") for kind in ("diagnosis", "drug")}
    labels = " and ".join(f"{count} {kind} labels" for kind, count in counts.items())
    yield f"\n{about['listed']:,} listed codes; {labels}"
    if count := about["unmatched"]:
        yield f"  {count:,} match no code in use, such as {', '.join(about['unmatched_examples'])}"
    if count := about["held_out_only"]:
        yield f"  {count:,} are no labels, as only held-out patients have them"
    if unread := about.get("unread_columns"):
        yield f"  Columns not read: {', '.join(unread)}. To group codes, name that column label."

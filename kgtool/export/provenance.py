"""Whether the graph makes a model's inputs in the way that they were made for its export."""

import json
import logging
import shlex
from collections.abc import Collection, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from kgtool.data.export import Export
from kgtool.data.manifest import ExportManifest
from kgtool.data.visits import has_input
from kgtool.database import Database
from kgtool.database.loads import NO_MAPS, serving_maps
from kgtool.errors import KgtoolError
from kgtool.export.records import has_relationship, has_unread_notes, lacking_parts, read_records
from kgtool.modalities import MODALITIES
from kgtool.sources import PAPER_TYPES

SAMPLED_PATIENTS = 50
CHANCE = 0.01  # below it, visits that all lack an input are taken to have lost it
_AGAIN = "or export and train again"
Loads = dict[str, dict[str, Any]]
logger = logging.getLogger(__name__)


def require_same_method(
    db: Database,
    about: ExportManifest,
    loads: Loads,
    dataset: str,
    inputs: Collection[str],
    export: Export | None,
) -> None:
    """Refuse a graph whose vocabulary, drug classes or extraction are not those of the export.

    Args:
        db: The graph.
        about: The manifest of what the model was trained on.
        loads: The graph's ``Load`` nodes.
        dataset: What is to be scored. Another may lack inputs, and have drug maps of its own.
        inputs: Those that the model reads.
        export: What it was trained on, if that is here.
    """
    is_own = dataset == about["dataset"]
    then = about["loads"]
    now = {source: load["fingerprint"] for source, load in loads.items()}
    if is_own and "drugs" in inputs and not has_relationship(db, dataset, "PRESCRIBED"):
        raise KgtoolError(f"This run reads drug orders, and {dataset} is loaded without them.")
    is_classed = is_own and about["facts"]["mapped_drugs"] and "drugs" in inputs
    if (about["graph"] == "umls" or is_classed) and then.get("umls") != now.get("umls"):
        raise KgtoolError(
            f"The UMLS here is not what this run's export had. Load it as it was, {_AGAIN}."
        )
    if is_classed and _maps(then, dataset) != _maps(now, dataset):
        wanted = "the maps that it had" if _maps(then, dataset) else f"--drug-map {NO_MAPS}"
        raise KgtoolError(
            f"The drug maps of {dataset} are not those of this run's export. "
            f"Load it with {wanted}, {_AGAIN}."
        )
    if "notes" not in inputs:
        return
    if not has_relationship(db, dataset, "HAS_NOTE"):
        if not is_own:
            return
        raise KgtoolError(f"This run reads notes, and {dataset} is loaded without them.")
    if has_unread_notes(db, dataset, loads):
        raise KgtoolError("This run reads the notes' concepts. Run `kgtool extract` first.")
    _require_same_extraction(db, about, loads["notes"], export)


def require_same_parts(
    db: Database,
    about: ExportManifest,
    visits: pa.Table,
    inputs: Collection[str],
    export: Export | None,
) -> None:
    """Refuse visits whose files had other tables than those of the export.

    Args:
        db: The graph.
        about: The manifest of what the model was trained on.
        visits: Those that are to be scored.
        inputs: Those that the model asks for.
        export: What it was trained on, if that is here. Its visits may lack what they lacked then.
    """
    dataset = about["dataset"]
    if "drugs" in inputs and has_input(visits, "drugs").any() and not about["inputs"]["drugs"]:
        raise KgtoolError(
            "These patients have drug orders, and this run's export had none. "
            "Export and train again."
        )
    lacking = lacking_parts(visits)
    accepted = lacking_parts(export.visits) if export and lacking else {}
    for name, modality in MODALITIES.items():
        share = about["inputs"].get(name, 0)
        if not (name in inputs and share and modality.part):
            continue
        for flag, ids in lacking.items():
            part = flag.removesuffix("-not-loaded").replace("-", " ")
            if part.endswith(modality.part) and (new := ids - accepted.get(flag, set())):
                raise KgtoolError(
                    f"{len(new):,} visits, such as {min(new)}, were loaded without their {part}, "
                    "which this run reads. Load their files again with that table and --add."
                )
        is_unlikely = bool(modality.kind) and (1 - share) ** len(visits) < CHANCE
        if is_unlikely and not has_relationship(db, dataset, modality.relationship):
            raise KgtoolError(f"This run reads {name}, and {dataset} is loaded without them.")


def missing_inputs(
    about: ExportManifest, visits: pa.Table, inputs: Collection[str], export: Export | None
) -> Iterator[str]:
    """A notice for each input that most of the export has, and none of the new visits.

    An empty table gives that, and so does a patient who truly has none.

    Args:
        about: The manifest of what the model was trained on.
        visits: Those that are to be scored.
        inputs: Those that the model reads.
        export: What it was trained on, if that is here. Otherwise every visit is new.
    """
    if export:
        is_known = pc.is_in(visits["visit"], export.visits["visit"].combine_chunks())
        visits = visits.filter(pc.invert(is_known))
    for name, share in about["inputs"].items():
        if name in inputs and share > 0.5 and len(visits) and not has_input(visits, name).any():
            yield (
                f"None of the {len(visits):,} new visits has {name}, although {share:.0%} of the "
                "export's do. If their table was empty by mistake, these scores are wrong."
            )


def rarer_inputs(
    about: ExportManifest, dataset: str, visits: pa.Table, inputs: Collection[str]
) -> Iterator[str]:
    """A notice for each input that another dataset has under half as often as the export had.

    Args:
        about: The manifest of what the model was trained on.
        dataset: The other one's name.
        visits: Its visits.
        inputs: Those that the model reads.
    """
    for name, share in about["inputs"].items():
        if name in inputs and 2 * (here := has_input(visits, name).mean()) < share:
            yield f"The run had {name} in {share:.0%} of its visits, and {dataset} in {here:.0%}."


def _maps(fingerprints: dict[str, str], dataset: str) -> set[str]:
    return {fingerprints[source] for source in serving_maps(fingerprints, dataset)} - {NO_MAPS}


def _require_same_extraction(
    db: Database, about: ExportManifest, load: dict[str, Any], export: Export | None
) -> None:
    then = about["extraction"] or {"method": None, "settings": {}}
    if load["fingerprint"] == about["loads"].get("notes"):
        return
    if then["method"] and load.get("method"):
        is_same = then["method"] == load["method"]
    else:
        is_same = _finds_the_same(db, export)
    if is_same:
        return
    now = json.loads(load["settings"])
    options = [
        _option(name, value) for name, value in then["settings"].items() if now.get(name) != value
    ]
    step = (
        f"Run `kgtool extract {' '.join(options)}`" if options else "Restore its terms and settings"
    )
    raise KgtoolError(
        f"The notes have been extracted otherwise than for this run's export. {step}, {_AGAIN}."
    )


def _finds_the_same(db: Database, export: Export | None) -> bool:
    """For an extraction of kgtool 0.1, which has no hash: whether visits kept their concepts."""
    pairs = []
    if export:
        stored = export.visits.filter(has_input(export.visits, "notes"))
        patients = pc.unique(stored["patient"])[:SAMPLED_PATIENTS].to_pylist()
        dataset = export.manifest["dataset"]
        now = read_records(db, dataset, ["notes"], with_reasons=False, patients=patients).visits
        stored = stored.filter(pc.is_in(stored["visit"], now["visit"].combine_chunks()))
        current = dict(zip(now["visit"].to_pylist(), now["concepts"].to_pylist(), strict=True))
        rows = stored.select(["visit", "concepts"]).to_pylist()
        pairs = [(row["concepts"], current[row["visit"]]) for row in rows]
    if not pairs:
        logger.warning(
            "This run's export does not say how its notes were read, and its patients are not here "
            "to compare with. The scores hold only if `kgtool extract` had the same settings."
        )
    return all(earlier == later for earlier, later in pairs)


def _option(name: str, value: Any) -> str:
    if name == "best_match":
        return "--best-match" if value else "--no-best-match"
    if value is None:
        return f"--{name} all"
    if name == "types" and tuple(value) == PAPER_TYPES:
        return "--types paper"
    return f"--{name} {shlex.quote(','.join(value)) if isinstance(value, list) else value}"

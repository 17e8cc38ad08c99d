"""Whether the graph makes a model's inputs in the way that they were made for its export."""

import json
import logging
import shlex
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from kgtool.cypher import statement
from kgtool.data.export import Export
from kgtool.database import Database
from kgtool.database.loads import NO_MAPS, serving_maps
from kgtool.errors import KgtoolError
from kgtool.export.records import lacking_parts, read_records
from kgtool.ragged import list_sizes
from kgtool.sources import PAPER_TYPES

SAMPLED_PATIENTS = 50
_AGAIN = "or export and train again"
Loads = dict[str, dict[str, Any]]
logger = logging.getLogger(__name__)


def require_same_method(db: Database, export: Export, loads: Loads, *, with_notes: bool) -> None:
    """Refuse a graph whose vocabulary, drug classes or extraction are not those of the export.

    Args:
        db: The graph.
        export: What the model was trained on.
        loads: The graph's ``Load`` nodes.
        with_notes: Whether the model reads the notes' concepts.
    """
    about = export.manifest
    dataset = about["dataset"]
    then = about["loads"]
    now = {source: load["fingerprint"] for source, load in loads.items()}
    if dataset not in now:
        raise KgtoolError(f"This run needs {dataset} to be loaded here.")
    (contents,) = db.read(statement("export/contents"), dataset=dataset)
    if _has(export.visits, "drugs") and not contents["orders"]:
        raise KgtoolError(f"This run reads drug orders, and {dataset} is loaded without them.")
    is_classed = dataset.startswith("mimic") and contents["orders"]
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
    if not with_notes:
        return
    if not contents["notes"]:
        raise KgtoolError(f"This run reads notes, and {dataset} is loaded without them.")
    if contents["unread_notes"] or "notes" not in loads:
        raise KgtoolError("This run reads the notes' concepts. Run `kgtool extract` first.")
    _require_same_extraction(db, export, loads["notes"])


def require_same_parts(export: Export, visits: pa.Table, *, with_notes: bool) -> None:
    """Refuse ``visits`` whose files had other tables than those of the ``export``."""
    if _has(visits, "drugs") and not _has(export.visits, "drugs"):
        raise KgtoolError(
            "These patients have drug orders, and this run's export had none. "
            "Export and train again."
        )
    read = {"orders-not-loaded": _has(export.visits, "drugs"), "procedures-not-loaded": False}
    for flag, ids in lacking_parts(visits).items():
        new = ids.difference(lacking_parts(export.visits).get(flag, ()))
        if new and read.get(flag, with_notes):
            part = flag.removesuffix("-not-loaded").replace("-", " ")
            raise KgtoolError(
                f"{len(new):,} visits, such as {min(new)}, were loaded without their {part}, which "
                "this run reads. Load their files again with that table and --add."
            )


def missing_inputs(export: Export, visits: pa.Table, *, with_notes: bool) -> Iterator[str]:
    """A notice for each input that most of the ``export`` has, and none of the new ``visits``.

    An empty table gives that, and so does a patient who truly has none.
    """
    is_known = pc.is_in(visits["visit"], export.visits["visit"].combine_chunks())
    new = visits.filter(pc.invert(is_known))
    inputs = {"drugs": "a classed drug order"} | ({"concepts": "a note"} if with_notes else {})
    for column, what in inputs.items():
        share = (list_sizes(export.visits[column]) > 0).mean()
        if len(new) and share > 0.5 and not _has(new, column):
            yield (
                f"None of the {len(new):,} new visits has {what}, although {share:.0%} of the "
                "export's do. If their table was empty by mistake, these scores are wrong."
            )


def _has(visits: pa.Table, column: str) -> bool:
    return bool(list_sizes(visits[column]).any())


def _maps(fingerprints: dict[str, str], dataset: str) -> set[str]:
    return {fingerprints[source] for source in serving_maps(fingerprints, dataset)} - {NO_MAPS}


def _require_same_extraction(db: Database, export: Export, load: dict[str, Any]) -> None:
    then = export.manifest["extraction"] or {"method": None, "settings": {}}
    if load["fingerprint"] == export.manifest["loads"].get("notes"):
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


def _finds_the_same(db: Database, export: Export) -> bool:
    """For an extraction of kgtool 0.1, which has no hash: whether visits kept their concepts."""
    stored = export.visits.filter(pa.array(list_sizes(export.visits["concepts"]) > 0))
    patients = pc.unique(stored["patient"])[:SAMPLED_PATIENTS].to_pylist()
    dataset = export.manifest["dataset"]
    visits = read_records(
        db, dataset, with_notes=True, with_reasons=False, patients=patients
    ).visits
    stored = stored.filter(pc.is_in(stored["visit"], visits["visit"].combine_chunks()))
    current = dict(zip(visits["visit"].to_pylist(), visits["concepts"].to_pylist(), strict=True))
    rows = stored.select(["visit", "concepts"]).to_pylist()
    if not rows:
        logger.warning(
            "This run's export does not say how its notes were read, and its patients are not here "
            "to compare with. The scores hold only if `kgtool extract` had the same settings."
        )
    return all(current[row["visit"]] == row["concepts"] for row in rows)


def _option(name: str, value: Any) -> str:
    if name == "best_match":
        return "--best-match" if value else "--no-best-match"
    if value is None:
        return f"--{name} all"
    if name == "types" and tuple(value) == PAPER_TYPES:
        return "--types paper"
    return f"--{name} {shlex.quote(','.join(value)) if isinstance(value, list) else value}"

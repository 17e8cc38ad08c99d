"""The manifests of earlier runs, brought up to date as they are read."""

from typing import Any

from kgtool.evaluation import FEWEST_EVENTS
from kgtool.evaluation.rows import events_from_prevalence

_SCORINGS = {
    "medication": "set",
    "diagnosis": "ranking",
    "length-of-stay": "classes",
    "few labels": "per label",
}
_WITHOUT_NOTES = ("last-visit", "mlp", "gru", "gram", "med2vec", "retain", "mime", "gbert")


def migrate_manifest(manifest: dict[str, Any]) -> None:
    """Add to the ``manifest`` what its format lacked."""
    if manifest["format"] < 2:
        _add_support(manifest)
    if manifest["format"] < 3:
        _add_inputs(manifest)
    if manifest["format"] < 4:
        _add_thresholds(manifest)


def _add_support(manifest: dict[str, Any]) -> None:
    """Format 1 had no intervals, events or hashes, and frequency as its only baseline."""
    manifest["device_description"] = None
    for name, task in manifest["tasks"].items():
        task |= {"fingerprint": None, "code": None, "scoring": name, "caveats": []}
    for row in manifest["metrics"]:
        row |= dict.fromkeys(["low", "high", "patients", "events", "unscored"])
        row |= {"baseline": row["frequency"], "baseline_name": "frequency", "too_few": False}
        if row["task"] == "length-of-stay":
            row["events"] = round((1 - (row["prevalence"] or 0)) * row["samples"])
            row["too_few"] = row["events"] < FEWEST_EVENTS
        elif row["task"] in manifest["tasks"]:
            entries = row["samples"] * len(manifest["tasks"][row["task"]]["labels"])
            row["events"], row["too_few"] = events_from_prevalence(row["prevalence"], entries)


def _add_thresholds(manifest: dict[str, Any]) -> None:
    """Up to format 3, no task came from a file, and only the model's threshold was kept."""
    for name, task in manifest["tasks"].items():
        own = (row.get("threshold") for row in manifest["metrics"] if row["task"] == name)
        task |= {"definition": None, "taken": []}
        task["thresholds"] = {"model": next(filter(None, own), None)}


def _add_inputs(manifest: dict[str, Any]) -> None:
    """Up to format 2 there were three inputs and five tasks, and every model had all settings."""
    for name, task in manifest["tasks"].items():
        task["scoring"] = _SCORINGS.get(task["scoring"], "binary")
        task["labels_are_codes"] = name in ("medication", "diagnosis")
        task |= {"task_class": None, "task_code": None, "inputs": []}
    for settings in manifest["settings"].values():
        architecture = settings["architecture"]
        reads_notes = settings.pop("notes") and architecture not in _WITHOUT_NOTES
        inputs = ["diagnoses", "drugs", "notes"] if reads_notes else ["diagnoses", "drugs"]
        settings["inputs"] = [] if architecture == "frequency" else inputs

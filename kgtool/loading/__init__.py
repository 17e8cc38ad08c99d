"""Checked tables into the graph."""

from kgtool.loading.commands import load_dataset, load_gbert, load_mimic, load_synthea, load_umls
from kgtool.loading.report import LoadReport
from kgtool.loading.retired import current_cui

__all__ = [
    "LoadReport",
    "current_cui",
    "load_dataset",
    "load_gbert",
    "load_mimic",
    "load_synthea",
    "load_umls",
]

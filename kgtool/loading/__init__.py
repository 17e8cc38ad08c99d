"""Checked tables into the graph."""

from kgtool.loading.datasets import (
    load_dataset,
    load_eicu,
    load_gbert,
    load_meds,
    load_mimic,
    load_omop,
    load_synthea,
    load_tables,
)
from kgtool.loading.knowledge import load_relations, load_umls
from kgtool.loading.report import LoadReport
from kgtool.loading.retired import current_cui

__all__ = [
    "LoadReport",
    "current_cui",
    "load_dataset",
    "load_eicu",
    "load_gbert",
    "load_meds",
    "load_mimic",
    "load_omop",
    "load_relations",
    "load_synthea",
    "load_tables",
    "load_umls",
]

"""UMLS, MIMIC and Synthea files in their real formats, with no licensed or personal data."""

from kgtool.demo.mimic import write_mimic
from kgtool.demo.synthea import write_synthea
from kgtool.demo.umls import write_umls

__all__ = ["write_mimic", "write_synthea", "write_umls"]

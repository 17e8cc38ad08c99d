"""UMLS and MIMIC files in their real formats, at any size, with no licensed or personal data."""

from kgtool.demo.mimic import write_mimic
from kgtool.demo.umls import write_umls

__all__ = ["write_mimic", "write_umls"]

"""Which UMLS source vocabularies take part in extraction and export."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches

from kgtool.errors import KgtoolError

PAPER = frozenset({
    "ATC", "BI", "CCC", "CCPSS", "CCS", "CPT", "CSP", "DRUGBANK", "DXP", "FMA", "ICD9CM", "ICF",
    "ICNP", "NCI_CDISC", "NIC", "NOC", "PCDS", "RAM", "RXNORM", "SNOMEDCT_US", "WHO",
})  # fmt: skip
DEFAULT = PAPER | {"HPO", "ICD10", "ICD10CM", "ICD10PCS", "MSH"}

# Everyday names that are spelt too differently from the abbreviation for a fuzzy match.
_EVERYDAY = {"SNOMED": "SNOMEDCT_US", "LOINC": "LNC", "MEDDRA": "MDR", "MESH": "MSH"}


def select_sources(wanted: str | Iterable[str] | None, available: Collection[str]) -> list[str]:
    """Resolve source names and the presets ``default``, ``paper`` and ``all``.

    A preset takes those of its sources that are available. A source asked for by name must be.
    Names may be joined by commas, in any letter case.
    """
    presets = {"DEFAULT": DEFAULT, "PAPER": PAPER, "ALL": frozenset(available)}
    spelling = {source.upper(): source for source in available}
    text = wanted if isinstance(wanted, str) else ",".join(wanted or ())
    chosen: set[str] = set()
    for name in text.replace(",", " ").split() or ["default"]:
        key = name.upper()
        if key in presets:
            chosen |= presets[key].intersection(available)
        elif key in spelling:
            chosen.add(spelling[key])
        else:
            close = get_close_matches(_EVERYDAY.get(key, key), spelling, n=1)
            hint = f"Did you mean {spelling[close[0]]}?" if close else _choices(available)
            raise KgtoolError(f"This UMLS has no source named {name}. {hint}")
    if not chosen:
        raise KgtoolError(f"This UMLS has none of those sources. {_choices(available)}")
    return sorted(chosen)


def _choices(available: Collection[str]) -> str:
    return f"Give --sources all, or some of: {', '.join(sorted(available))}."

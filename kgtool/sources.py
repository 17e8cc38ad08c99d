"""Which UMLS sources take part in extraction and export, and what the MMUGL paper chose."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches

from kgtool.errors import KgtoolError

PAPER = frozenset({
    "ATC", "BI", "CCC", "CCPSS", "CCS", "CPT", "CSP", "DRUGBANK", "DXP", "FMA", "ICD9CM", "ICF",
    "ICNP", "NCI_CDISC", "NIC", "NOC", "PCDS", "RAM", "RXNORM", "SNOMEDCT_US", "WHO",
})  # fmt: skip
DEFAULT = PAPER | {"HPO", "ICD10", "ICD10CM", "ICD10PCS", "MSH"}
PAPER_CATEGORIES = frozenset(
    {"discharge summary", "general", "nursing", "physician", "radiology", "respiratory"}
)

# The 95 semantic types that MMUGL accepts.
PAPER_TYPES = tuple(
    f"T{number:03}"
    for first, last in [
        (1, 2), (4, 5), (7, 7), (10, 10), (13, 13), (17, 25), (28, 34), (37, 42), (44, 61),
        (63, 65), (67, 70), (73, 74), (77, 77), (79, 83), (85, 85), (89, 91), (93, 93), (97, 102),
        (121, 123), (125, 127), (129, 131), (167, 170), (184, 185), (190, 192), (195, 195),
        (200, 201), (203, 203),
    ]
    for number in range(first, last + 1)
)  # fmt: skip

# Everyday names that are spelt too differently from the abbreviation for a fuzzy match.
_EVERYDAY = {"SNOMED": "SNOMEDCT_US", "LOINC": "LNC", "MEDDRA": "MDR", "MESH": "MSH"}


def select_sources(wanted: str | Iterable[str] | None, available: Collection[str]) -> list[str]:
    """Resolve the ``wanted`` source names, and the presets ``default``, ``paper`` and ``all``.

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

"""Which of a substance's ATC classes an order can belong to, given its route."""

from collections.abc import Collection

_ROUTES = {
    "swallowed": "PO, PO/NG, NG, OG, NG/OG, PO/OG, G TUBE, J TUBE, ENTERAL TUBE ONLY",
    "mouth": "ORAL, SL, BU, BUCCAL",
    "injected": "IV, IV DRIP, IV BOLUS, IVPCA, PB, IM, SC, SUBCUT, ID, IT, ED, IA, IJ, PERIPHNERVE",
    "rectal": "PR, RECTAL",
    "patch": "TD",
    "skin": "TP, TOPICAL",
    "inhaled": "IH, NEB, INHALATION, AERO",
    "eye": "OU, OD, OS, BOTH EYES, LEFT EYE, RIGHT EYE",
    "ear": "AU, AD, AS, BOTH EARS, LEFT EAR, RIGHT EAR",
    "nose": "NU, NAS, IN",
    "vagina": "VG",
    "irrigation": "IRR, IR",
}
_SITE = {route: site for site, routes in _ROUTES.items() for route in routes.split(", ")}

_SYSTEMIC = "swallowed mouth injected rectal patch"
# The classes that are defined by where the drug is given. The longest prefix decides.
_LOCAL = {
    "A01": "mouth",
    "A06": "swallowed mouth rectal",
    "A06AG": "rectal",
    "A06AH": _SYSTEMIC,
    "A07": "swallowed mouth rectal",
    "A10AF": "inhaled",
    "A12": "swallowed mouth",
    "B05": "injected",
    "B05C": "irrigation",
    "C05A": "rectal",
    "C05B": "skin",
    "D": "skin patch",
    "D01B": _SYSTEMIC,
    "D05B": _SYSTEMIC,
    "D10B": _SYSTEMIC,
    "G01": "vagina",
    "G02B": "vagina",
    "G02CC": "vagina",
    "M02": "skin patch",
    "N01BB": "injected skin patch mouth",
    "R01A": "nose",
    "R02": "mouth",
    "R03A": "inhaled",
    "R03B": "inhaled",
    "R05CB": "swallowed mouth inhaled",
    "S01": "eye",
    "S01EC": "eye swallowed injected",
    "S02": "ear",
    "S03": "eye ear",
}


def fitting_classes(classes: Collection[str], route: str | None) -> list[str]:
    """The classes that the route leaves. One that is unknown, or would leave none, leaves all."""
    site = _SITE.get(route or "")
    return sorted([code for code in classes if site in _sites(code)] or classes)


def _sites(code: str) -> list[str]:
    prefixes = (code[:length] for length in (5, 4, 3, 1))
    return next((_LOCAL[prefix] for prefix in prefixes if prefix in _LOCAL), _SYSTEMIC).split()

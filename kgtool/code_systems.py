"""The code systems that kgtool knows by name. Any other name is a system of its own."""

import re

KINDS = ("diagnosis", "drug", "procedure", "lab")
DRUG_NAME = "NAME"  # the system of a drug that has only its name

# The kind of event that a code stands for, where its system says.
KIND_OF = {
    "ICD9CM": "diagnosis",
    "ICD10CM": "diagnosis",
    "PHECODE": "diagnosis",
    "ICD9PROC": "procedure",
    "ICD10PCS": "procedure",
    "CPT4": "procedure",
    "HCPCS": "procedure",
    "ATC": "drug",
    "NDC": "drug",
    "RXNORM": "drug",
    DRUG_NAME: "drug",
    "LOINC": "lab",
}
STANDARD = (*KIND_OF, "SNOMEDCT")

_SPELLINGS = {name: name for name in STANDARD} | {
    "9": "ICD9CM", "ICD9": "ICD9CM", "10": "ICD10CM", "ICD10": "ICD10CM", "ICD9PCS": "ICD9PROC",
    "CPT": "CPT4", "RXCUI": "RXNORM", "DRUG": DRUG_NAME, "DRUGNAME": DRUG_NAME, "LNC": "LOINC",
    "SNOMED": "SNOMEDCT", "SNOMEDCTUS": "SNOMEDCT",
}  # fmt: skip
_FOR_PROCEDURES = {"ICD9CM": "ICD9PROC", "ICD10CM": "ICD10PCS"}


def system_of(key: str) -> str:
    """That of a code's ``key``, such as ``ICD9CM:428.0``."""
    return key.partition(":")[0]


def system_named(spelling: str, kind: str | None = None) -> str:
    """The system with this ``spelling``, such as ``ICD-9``, for codes of this ``kind``."""
    words = re.findall(r"[^\W_]+", spelling.upper().removesuffix(".0"))
    system = _SPELLINGS.get("".join(words), "_".join(words))
    return _FOR_PROCEDURES.get(system, system) if kind == "procedure" else system

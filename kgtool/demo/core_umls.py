"""The catalog as UMLS atoms and relations. Concepts are known by their preferred name here."""

from collections.abc import Iterator
from typing import NamedTuple

from kgtool.demo.catalog import catalog, links, terms


class Atom(NamedTuple):
    """A string of a source. ``parent`` is the code above it in the same source."""

    concept: str
    TUI: str
    SAB: str
    TTY: str
    CODE: str
    STR: str
    parent: str = ""


def core_atoms() -> list[Atom]:
    """Every atom, the preferred one of each concept first."""
    atoms = [*_clinical_terms(), *_icd(), *_drugs()]
    return list({(atom.SAB, atom.CODE): atom for atom in reversed(atoms)}.values())[::-1]


def core_relations() -> Iterator[tuple[str, str, str, str]]:
    """Relations outside the code trees, as (subject, RELA, object, SAB)."""
    diagnoses = terms("causes")
    for column, rela, source in [
        ("drugs", "may_treat", "MED-RT"),
        ("drugs", "treats", "CCPSS"),
        ("symptoms", "manifestation_of", "SNOMEDCT_US"),
        ("causes", "cause_of", "SNOMEDCT_US"),
        ("procedure", "has_focus", "SNOMEDCT_US"),
    ]:
        names = terms(column)
        for diagnosis, other in zip(*links(column).nonzero(), strict=True):
            yield names[other], rela, diagnoses[diagnosis], source
    for drug, component, product in drug_forms():
        yield product, "consists_of", component, "RXNORM"
        yield component, "has_ingredient", drug, "RXNORM"


def drug_forms() -> Iterator[tuple[str, str, str]]:
    """The names of each drug's ingredient, component and product."""
    forms = {"PO": "Oral Tablet", "SL": "Sublingual Tablet", "IH": "Inhaler", "TD": "Patch"}
    for drug, dose, route in catalog("drugs")[["term", "dose", "route"]].to_numpy():
        yield drug, f"{drug} {dose} MG", f"{drug} {dose} MG {forms.get(route, 'Injection')}"


def _clinical_terms() -> Iterator[Atom]:
    for kind, (column, tui) in enumerate(
        [("causes", "T047"), ("symptoms", "T184"), ("procedure", "T061")], start=1
    ):
        for number, term in enumerate(terms(column)):
            text = term[0].upper() + term[1:]
            yield Atom(term, tui, "SNOMEDCT_US", "PT", f"99{kind}{number:04}", text)


def _icd() -> Iterator[Atom]:
    headings = catalog("headings")
    for system, table, column, tui in [
        ("ICD9CM", "diagnoses", "icd9", "T047"),
        ("ICD9PROC", "procedures", "icd9", "T061"),
        ("ICD10CM", "diagnoses", "icd10", "T047"),
        ("ICD10PCS", "procedures", "icd10", "T061"),
    ]:
        source = system.replace("PROC", "CM")
        upper = dict(headings.loc[headings["system"] == system, ["code", "name"]].to_numpy())
        root, *chapters = upper
        for code, name in upper.items():
            yield Atom(name, tui, source, "HT", code, name, root if code != root else "")
        rows = catalog(table)[["term", column, "name", "category"]].to_numpy()
        for term, code, name, group in rows:
            category = code.split(".")[0]
            chapter = max((c for c in chapters if c.split("-")[0] <= category), default=root)
            if category == code:
                yield Atom(term, tui, source, "PT", code, name, chapter)
            else:
                yield Atom(term, tui, source, "PT", code, name, category)
                yield Atom(f"{source} {category}", tui, source, "HT", category, group, chapter)


def _drugs() -> Iterator[Atom]:
    for number, forms in enumerate(drug_forms()):
        for kind, (tty, name) in enumerate(zip(["IN", "SCDC", "SCD"], forms, strict=True)):
            tui = "T200" if kind else "T121"
            yield Atom(name, tui, "RXNORM", tty, f"99{kind}{number:04}", name)
    headings = catalog("headings")
    names = dict(headings.loc[headings["system"] == "ATC", ["code", "name"]].to_numpy())
    for drug, code, group in catalog("drugs")[["term", "atc", "class"]].to_numpy():
        yield Atom(drug, "T121", "ATC", "IN", code, drug, code[:5])
        parent = ""
        for prefix in (code[:1], code[:3], code[:4], code[:5]):
            # ATC itself repeats a group's name where the group has no finer division.
            name = group if len(prefix) == 5 else names.get(prefix) or names[parent]
            yield Atom(f"ATC {prefix}", "T121", "ATC", "PT", prefix, name, parent)
            parent = prefix

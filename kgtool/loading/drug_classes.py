"""A drug's ATC classes: from the user's map, else from UMLS by its code, else by its name."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from kgtool.cypher import statement
from kgtool.database import Database
from kgtool.database.loads import kind_of, serving_maps
from kgtool.datasets import DATASETS
from kgtool.loading.drug_names import name_key, name_keys
from kgtool.loading.routes import fitting_classes

OWN_CODE = "code"  # the way of a drug that has no class, and so stands for itself
Row = dict[str, Any]
Index = Mapping[str, Sequence[str]]


class DrugClassifier:
    """Gives drug orders their ATC classes.

    Args:
        medicines: UMLS's rows of ndcs, rxcuis, names and classes.
        mappings: The drug maps' rows of ndc, rxcui and atc4.
    """

    def __init__(
        self, medicines: Iterable[tuple[Any, ...]], mappings: Iterable[tuple[Any, ...]]
    ) -> None:
        self._ndc: defaultdict[str, list[str]] = defaultdict(list)
        self._ndc_rxcuis, self._rxcui, self._name = (self._ndc.copy() for _ in range(3))
        self._map_ndc, self._map_ndc_rxcuis, self._map_rxcui = (self._ndc.copy() for _ in range(3))
        for ndcs, rxcuis, names, classes in medicines:
            for ndc in ndcs:
                self._ndc[ndc] += classes
                self._ndc_rxcuis[ndc] += rxcuis
            for rxcui in rxcuis:
                self._rxcui[rxcui] += classes
            for name in names:
                self._name[name_key(name)] += classes
        for ndc, rxcui, atc4 in mappings:
            if ndc and atc4:
                self._map_ndc[ndc].append(atc4)
            if ndc and rxcui:
                self._map_ndc_rxcuis[ndc].append(rxcui)
            if rxcui and atc4:
                self._map_rxcui[rxcui].append(atc4)

    def classify(
        self, ndc: str | None, name: str | None, route: str | None, rxcui: str | None = None
    ) -> tuple[str, list[str]]:
        """The way that was taken and the sorted classes, if any, of an order.

        It is known by its ``ndc``, ``name``, ``route`` and ``rxcui``.
        """
        for via, classes in self._ways([ndc] if ndc else [], [rxcui] if rxcui else [], name or ""):
            if classes:
                return via, fitting_classes(classes, route)
        return "", []

    def _ways(self, ndc: list[str], rxcui: list[str], name: str) -> Iterator[tuple[str, set[str]]]:
        rxcuis = _values(self._map_ndc_rxcuis, ndc)
        yield "map", _values(self._map_ndc, ndc)
        yield "map", _values(self._map_rxcui, rxcuis)
        yield "map", _values(self._rxcui, rxcuis)
        yield "map", _values(self._map_rxcui, _values(self._ndc_rxcuis, ndc))
        yield "map", _values(self._map_rxcui, rxcui)
        yield "ndc", _values(self._ndc, ndc)
        yield "rxcui", _values(self._rxcui, rxcui)
        for key in name_keys(name):
            yield "name", _values(self._name, [key])


def classify_drugs(db: Database, drugs: list[Row], loads: dict[str, Row]) -> dict[int, list[Any]]:
    """For the node of each of the ``drugs``, its classes as [system, code, via].

    ``loads`` has every ``Load`` node.
    """
    medicines = list(db.stream(statement("link/medicines")))
    names = defaultdict[tuple[str, str], set[str]](set)
    for drug in drugs:
        if drug["code"] and drug["name"]:
            names[drug["dataset"], drug["code"]].add(drug["name"])

    @cache
    def classifier(dataset: str) -> DrugClassifier:
        mappings = db.stream(statement("link/mappings"), sources=serving_maps(loads, dataset))
        return DrugClassifier(medicines, mappings)

    @cache
    def by_other_names(dataset: str, code: str, route: str | None) -> tuple[str, list[str]]:
        """Other orders with this code may name its ingredient. A short name most likely does."""
        others = sorted(names[dataset, code], key=lambda name: (len(name), name))
        tries = (classifier(dataset).classify(None, name, route) for name in others)
        return next((found for found in tries if found[1]), ("", []))

    def classes_of(drug: Row) -> list[list[str]]:
        dataset = drug["dataset"]
        route = drug["route"]
        if drug["atc"]:
            via = "source"
            found = fitting_classes(drug["atc"].split(), route)
        elif not DATASETS[kind_of(loads[dataset])].mapped_drugs:
            return [["RXNORM", drug["rxcui"], "source"]]
        else:
            classify = classifier(dataset).classify
            via, found = classify(drug["ndc"], drug["name"], route, drug["rxcui"])
        if not found and drug["code"]:
            via, found = by_other_names(dataset, drug["code"], route)
            if not found:
                return [[*drug["code"].split(":", 1), OWN_CODE]]
        return [["ATC", code, via] for code in found]

    return {drug["id"]: classes_of(drug) for drug in drugs}


def _values(index: Index, keys: Iterable[str]) -> set[str]:
    return {value for key in keys for value in index.get(key, ())}

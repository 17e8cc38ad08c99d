"""A drug's ATC classes: from the user's map, else from UMLS by NDC, else by its name."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from kgtool.loading.drug_names import name_key, name_keys
from kgtool.loading.routes import fitting_classes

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
        self, ndc: str | None, name: str | None, route: str | None
    ) -> tuple[str, list[str]]:
        """The way that was taken and the sorted classes, if any, of an order.

        It is known by its ``ndc``, ``name`` and ``route``.
        """
        for via, classes in self._ways([ndc] if ndc else [], name or ""):
            if classes:
                return via, fitting_classes(classes, route)
        return "", []

    def _ways(self, ndc: list[str], name: str) -> Iterator[tuple[str, set[str]]]:
        rxcuis = _values(self._map_ndc_rxcuis, ndc)
        yield "map", _values(self._map_ndc, ndc)
        yield "map", _values(self._map_rxcui, rxcuis)
        yield "map", _values(self._rxcui, rxcuis)
        yield "map", _values(self._map_rxcui, _values(self._ndc_rxcuis, ndc))
        yield "ndc", _values(self._ndc, ndc)
        for key in name_keys(name):
            yield "name", _values(self._name, [key])


def _values(index: Index, keys: Iterable[str]) -> set[str]:
    return {value for key in keys for value in index.get(key, ())}

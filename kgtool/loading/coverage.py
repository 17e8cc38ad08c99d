"""How much of a dataset reaches concepts and drug classes."""

from collections import Counter
from dataclasses import dataclass

from kgtool.cypher import statement
from kgtool.database import Database
from kgtool.loading.drug_classes import OWN_CODE

_MISSES = 5


@dataclass(frozen=True)
class Coverage:
    """``orders`` counts by outcome: the ``via`` of the class, or ``unknown`` or ``uncoded``.

    An order without a class is unknown if it has an NDC, and uncoded if it has none. With
    another code, it counts as ``code``, and that code takes the place of a class.
    """

    dataset: str
    codes: int
    codes_with_concept: int
    code_misses: list[str]
    orders: dict[str, int]
    main_orders: int
    main_orders_classed: int
    drug_misses: dict[str, int]
    labels_per_visit: float | None

    def __str__(self) -> str:
        lines = [
            f"{self.dataset}: {_share(self.codes_with_concept, self.codes)} codes have a concept"
        ]
        if self.code_misses and self.codes_with_concept:
            lines.append(f"  commonest without: {', '.join(self.code_misses)}")
        if self.orders:
            lines += [
                f"{self.dataset}: {_share(self.main_orders_classed, self.main_orders)} main drug "
                f"orders have a class; {self.labels_per_visit or 0:.1f} classes a visit",
                f"  all orders: {_listed(self.orders)}",
            ]
        if self.drug_misses:
            lines.append(f"  commonest without: {_listed(self.drug_misses)}")
        return "\n".join(lines)


def coverage(db: Database, dataset: str) -> Coverage:
    """How many of the ``dataset``'s codes reach a concept, and how many of its orders a class."""
    codes = list(db.stream(statement("status/codes"), dataset=dataset))
    unmapped = [name for name, mapped in codes if not mapped]
    orders = Counter[str]()
    missed = Counter[str]()
    main_orders = 0
    for name, coded, via, count, main in sorted(
        db.stream(statement("status/drugs"), dataset=dataset), key=str
    ):
        orders[via or ("unknown" if coded else "uncoded")] += count
        main_orders += main
        if via in (None, OWN_CODE) and main:
            missed[name] += main
    return Coverage(
        dataset,
        codes=len(codes),
        codes_with_concept=len(codes) - len(unmapped),
        code_misses=unmapped[:_MISSES],
        orders=dict(orders.most_common()),
        main_orders=main_orders,
        main_orders_classed=main_orders - missed.total(),
        drug_misses=dict(missed.most_common(_MISSES)),
        labels_per_visit=db.read(statement("status/labels"), dataset=dataset)[0]["labels"],
    )


def _share(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,} ({part / max(whole, 1):.1%})"


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items())

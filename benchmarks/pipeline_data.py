"""Generated downloads, at a share of the size of a UMLS release, MIMIC-III and MIMIC-IV."""

from pathlib import Path

from kgtool.demo.generate import write_mimic, write_umls

CONCEPTS = 3_400_000
MIMIC3_PATIENTS, MIMIC4_PATIENTS = 25_000, 228_000


def write_downloads(folder: Path, scale: float) -> None:
    """Fill ``umls``, ``mimic3`` and ``mimic4``, unless an earlier run has.

    ``mimic3-tables`` is MIMIC-III without its notes.
    """
    if (folder / "mimic3-tables").exists():
        return
    concepts = round(CONCEPTS * scale)
    write_umls(folder / "umls", concepts=concepts)
    third, fourth = round(MIMIC3_PATIENTS * scale), round(MIMIC4_PATIENTS * scale)
    write_mimic(
        folder / "mimic3", patients=third, concepts=concepts, orders_per_drug=11, more_notes=32
    )
    write_mimic(
        folder / "mimic4",
        patients=fourth,
        version=4,
        notes=False,
        concepts=concepts,
        orders_per_drug=5.7,
    )
    (folder / "mimic3-tables").mkdir()
    for table in (folder / "mimic3").iterdir():
        if not table.name.startswith("NOTEEVENTS"):
            (folder / "mimic3-tables" / table.name).hardlink_to(table)

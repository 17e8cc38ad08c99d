"""The loads of patients."""

import pkgutil
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from kgtool.datasets import by_command
from kgtool.errors import KgtoolError, require_choice
from kgtool.loading.commands import as_paths, locate, mode_of, run_load
from kgtool.loading.report import LoadReport
from kgtool.workspace import File, Home


def load_dataset(
    kind: str,
    path: File | None = None,
    *,
    name: str | None = None,
    drug_maps: File | Iterable[File] = (),
    add: bool = False,
    replace: bool = False,
    method: str = "auto",
    home: Home = None,
    **files: File | None,
) -> LoadReport:
    """Load a dataset of any kind.

    Args:
        kind: As after ``kgtool load``, such as ``omop``.
        path: Its folder or zip. By default, the variable ``KGTOOL_`` with the kind in capitals.
        name: What to call this dataset. By default, it is named after its kind.
        drug_maps: Tables between NDCs, RxNorm ids and ATC classes for this dataset, or ``none``.
        add: Add these patients and visits to those that are loaded under the name.
        replace: Put them in the place of those. Tables that are not given stay.
        method: ``importer`` or ``bolt``, to force one way of writing.
        home: The workspace.
        **files: The further paths that this kind takes, such as ``vocabulary``.
    """
    dataset = by_command()[require_choice("dataset", kind, by_command())]
    if name == "":
        raise KgtoolError("The name is empty. Give one, or leave --name out.")
    for option in files:
        require_choice(f"option of {kind}", option, dataset.options)
    read = partial(
        pkgutil.resolve_name(dataset.reader),
        path=locate(kind, path, dataset.where),
        **{option: Path(file).expanduser() for option, file in files.items() if file},
    )
    return run_load({name or "": read}, mode_of(add, replace), method, home, as_paths(drug_maps))


def load_tables(
    path: File | None = None,
    *,
    name: str | None = None,
    drug_maps: File | Iterable[File] = (),
    add: bool = False,
    replace: bool = False,
    method: str = "auto",
    home: Home = None,
) -> LoadReport:
    """Load your own tables: events, and optionally visits, patients and notes.

    Args:
        path: Their folder or zip, or the events alone. By default, ``KGTOOL_TABLES``.
        name: What to call this dataset. By default, ``tables``.
        drug_maps: Tables between NDCs, RxNorm ids and ATC classes for this dataset, or ``none``.
        add: Add these patients and visits to those that are loaded under the name.
        replace: Put them in the place of those. Tables that are not given stay.
        method: ``importer`` or ``bolt``, to force one way of writing.
        home: The workspace.
    """
    return load_dataset(
        "tables",
        path,
        name=name,
        drug_maps=drug_maps,
        add=add,
        replace=replace,
        method=method,
        home=home,
    )


def load_omop(
    path: File | None = None,
    *,
    name: str | None = None,
    vocabulary: File | None = None,
    drug_maps: File | Iterable[File] = (),
    add: bool = False,
    replace: bool = False,
    method: str = "auto",
    home: Home = None,
) -> LoadReport:
    """Load an export in the OMOP CDM 5.3 or 5.4.

    Args:
        path: Its folder or zip. By default, ``KGTOOL_OMOP``.
        name: What to call this dataset. By default, ``omop``.
        vocabulary: Athena's folder or zip, if those files are not with the others.
        drug_maps: Tables between NDCs, RxNorm ids and ATC classes for this dataset, or ``none``.
        add: Add these patients and visits to those that are loaded under the name.
        replace: Put them in the place of those. Tables that are not given stay.
        method: ``importer`` or ``bolt``, to force one way of writing.
        home: The workspace.
    """
    return load_dataset(
        "omop",
        path,
        name=name,
        drug_maps=drug_maps,
        add=add,
        replace=replace,
        method=method,
        home=home,
        vocabulary=vocabulary,
    )


def load_meds(
    path: File | None = None,
    *,
    name: str | None = None,
    patterns: File | None = None,
    drug_maps: File | Iterable[File] = (),
    add: bool = False,
    replace: bool = False,
    method: str = "auto",
    home: Home = None,
) -> LoadReport:
    """Load a MEDS dataset.

    Args:
        path: Its folder or zip. By default, ``KGTOOL_MEDS``.
        name: What to call this dataset. By default, ``meds``.
        patterns: A table of ``pattern``, ``kind`` and ``system`` that says what its codes mean.
        drug_maps: Tables between NDCs, RxNorm ids and ATC classes for this dataset, or ``none``.
        add: Add these patients and visits to those that are loaded under the name.
        replace: Put them in the place of those. Tables that are not given stay.
        method: ``importer`` or ``bolt``, to force one way of writing.
        home: The workspace.
    """
    return load_dataset(
        "meds",
        path,
        name=name,
        drug_maps=drug_maps,
        add=add,
        replace=replace,
        method=method,
        home=home,
        patterns=patterns,
    )


def load_eicu(
    path: File | None = None,
    *,
    name: str | None = None,
    drug_maps: File | Iterable[File] = (),
    add: bool = False,
    replace: bool = False,
    method: str = "auto",
    home: Home = None,
) -> LoadReport:
    """Load the eICU Collaborative Research Database.

    Args:
        path: Its folder or PhysioNet's zip. By default, ``KGTOOL_EICU``.
        name: What to call this dataset. By default, ``eicu``.
        drug_maps: Tables between NDCs, RxNorm ids and ATC classes for this dataset, or ``none``.
        add: Add these patients and visits to those that are loaded under the name.
        replace: Put them in the place of those. Tables that are not given stay.
        method: ``importer`` or ``bolt``, to force one way of writing.
        home: The workspace.
    """
    return load_dataset(
        "eicu",
        path,
        name=name,
        drug_maps=drug_maps,
        add=add,
        replace=replace,
        method=method,
        home=home,
    )


def load_mimic(
    path: File | None = None,
    *,
    name: str | None = None,
    notes: File | None = None,
    labs: File | None = None,
    drug_maps: File | Iterable[File] = (),
    add: bool = False,
    replace: bool = False,
    method: str = "auto",
    home: Home = None,
) -> LoadReport:
    """Load MIMIC-III or IV.

    Args:
        path: Its folder or PhysioNet's zip. By default, ``KGTOOL_MIMIC``.
        name: What to call this dataset. By default, ``mimic3`` or ``mimic4``.
        notes: MIMIC-IV's separate download of notes.
        labs: The folder of ``labevents`` if that lies elsewhere, or ``none`` to leave it out.
        drug_maps: Tables between NDCs, RxNorm ids and ATC classes for this dataset, or ``none``.
        add: Add these patients and visits to those that are loaded under the name.
        replace: Put them in the place of those. Tables that are not given stay.
        method: ``importer`` or ``bolt``, to force one way of writing.
        home: The workspace.
    """
    return load_dataset(
        "mimic",
        path,
        name=name,
        drug_maps=drug_maps,
        add=add,
        replace=replace,
        method=method,
        home=home,
        notes=notes,
        labs=labs,
    )


def load_gbert(
    path: File | None = None,
    *,
    name: str | None = None,
    admissions: File | None = None,
    add: bool = False,
    replace: bool = False,
    method: str = "auto",
    home: Home = None,
) -> LoadReport:
    """Load the G-BERT benchmark.

    Args:
        path: Its repository's folder or zip, or its data folder. By default, ``KGTOOL_GBERT``.
        name: What to call this dataset. By default, ``gbert``.
        admissions: MIMIC-III's ADMISSIONS table, which puts the visits in time order.
        add: Add these patients and visits to those that are loaded under the name.
        replace: Put them in the place of those. Tables that are not given stay.
        method: ``importer`` or ``bolt``, to force one way of writing.
        home: The workspace.
    """
    return load_dataset(
        "gbert",
        path,
        name=name,
        add=add,
        replace=replace,
        method=method,
        home=home,
        admissions=admissions,
    )


def load_synthea(
    path: File | None = None,
    *,
    name: str | None = None,
    add: bool = False,
    replace: bool = False,
    method: str = "auto",
    home: Home = None,
) -> LoadReport:
    """Load Synthea's CSV export, with the diagnosis that each treatment is for.

    Args:
        path: Its folder or zip. By default, ``KGTOOL_SYNTHEA``.
        name: What to call this dataset. By default, ``synthea``.
        add: Add these patients and visits to those that are loaded under the name.
        replace: Put them in the place of those. Tables that are not given stay.
        method: ``importer`` or ``bolt``, to force one way of writing.
        home: The workspace.
    """
    return load_dataset(
        "synthea", path, name=name, add=add, replace=replace, method=method, home=home
    )

"""Users' own maps between NDCs, RxNorm ids and ATC classes."""

import ast
from collections.abc import Sequence
from pathlib import Path

from kgtool.errors import KgtoolError
from kgtool.loaders.checks import check_ndcs
from kgtool.loaders.files.tables import Table
from kgtool.loaders.staging import Staged
from kgtool.text_files import read_text

_COLUMNS = ("ndc", "rxcui", "atc4")
_LONGEST_LITERAL = 20_000_000


def read_drug_maps(staged: Staged, paths: Sequence[Path]) -> None:
    """Stage ``paths``: GAMENet's file, or tables with two of ``ndc``, ``rxcui`` and ``atc4``."""
    staged.identify("drug-map")
    staged.files += paths
    staged.sql.execute("CREATE TABLE entries (ndc TEXT, rxcui TEXT, atc4 TEXT)")
    for path in paths:
        if not path.is_file():
            raise KgtoolError(f"{path} is not a file. Check --drug-map.")
        with path.open("rb") as file:
            is_literal = file.read(100).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")
        (_read_literal if is_literal else _read_table)(staged, path)
        staged.run("drug_maps/entries")
        _check(staged, path)
        distinct = "(SELECT DISTINCT * FROM map_rows WHERE reason IS NULL)"
        if not staged.count(path.name, "map_rows", merged_into=distinct).kept:
            raise KgtoolError(f"{path} has no row with two of {', '.join(_COLUMNS)}.")
    staged.run("drug_maps/mappings")
    staged.nodes["Mapping"] = "mappings"


def _read_table(staged: Staged, path: Path) -> None:
    table = Table(staged, path, *_COLUMNS)
    if len(set(table.header) & set(_COLUMNS)) < 2:
        raise KgtoolError(f"{path} needs two or more of the columns {', '.join(_COLUMNS)}.")
    table.read("map_file", {}, ndc="ndc", rxcui="digits", atc4="text")


def _read_literal(staged: Staged, path: Path) -> None:
    """GAMENet's NDC -> RxCUI dictionary is Python source. It is parsed, never run."""
    if path.stat().st_size > _LONGEST_LITERAL:
        raise KgtoolError(f"{path} is past the limit of {_LONGEST_LITERAL:,} bytes. Give a table.")
    try:
        pairs = ast.literal_eval(read_text(path).strip()).items()
    except (SyntaxError, ValueError, TypeError, AttributeError, RecursionError, MemoryError):
        raise KgtoolError(f"{path} is not a whole dictionary from NDC to RxCUI.") from None
    staged.lookup("pairs", "ndc rxcui", ((str(ndc), str(rxcui)) for ndc, rxcui in pairs))
    staged.sql.execute(
        """CREATE OR REPLACE TABLE raw_map_file AS FROM pairs;
        CREATE OR REPLACE VIEW map_file AS
        SELECT as_ndc(ndc) AS ndc, as_id(rxcui) AS rxcui, NULL::TEXT AS atc4 FROM raw_map_file"""
    )


def _check(staged: Staged, path: Path) -> None:
    check_ndcs(staged, path, "FROM raw_map_file")
    query = "SELECT atc4 FROM map_rows WHERE NOT regexp_full_match(atc4, '[A-Z]\\d\\d[A-Z]{2}')"
    for code in staged.column(f"{query} AND reason IS NULL LIMIT 1"):
        raise KgtoolError(f"{path} has the atc4 {code!r}. Give level 4 classes, such as C07AB.")

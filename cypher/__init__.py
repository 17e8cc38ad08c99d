"""Every query that kgtool sends, as commented files that also run in Neo4j Browser."""

from functools import cache
from importlib.resources import files


@cache
def statement(name: str) -> str:
    """The text of a query, named by its path without the ending, such as ``export/visits``."""
    return files(__name__).joinpath(f"{name}.cypher").read_text(encoding="utf-8")

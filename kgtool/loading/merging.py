"""Joining a dataset's files with what the graph holds of it, so that a load loses nothing.

Both ways change only the staged tables. Writing them is then the same as for any other load.
"""

from kgtool.database import Database
from kgtool.datasets import DATASETS
from kgtool.errors import KgtoolError
from kgtool.loaders.contract import CODE_EDGES, LABS, summarise_contents
from kgtool.loaders.labs import aggregate_labs
from kgtool.loaders.staging import Part, Staged
from kgtool.loading.columns import properties
from kgtool.loading.reading import Ends, read_code_edges, read_codes, read_edges, read_nodes

_HAD_VISIT = ("Patient", "HAD_VISIT", "Visit")
_HAS_NOTE = ("Visit", "HAS_NOTE", "Note")
_JOINED = {
    "start": "min(start)",
    "time": "min(time)",
    "rank": "min(rank)",
    "reasons": "sorted_set(flatten(list(reasons) FILTER (reasons IS NOT NULL)))",
}


def carry_over(db: Database, staged: Staged, parts: list[Part]) -> None:
    """Give the staged visits the ``parts`` that they have in the graph, and the files lack.

    A visit counts as the same if its id and its patient are.
    """
    read_nodes(db, staged, "Visit", "SELECT key FROM visits")
    read_edges(db, staged, _HAD_VISIT, "SELECT key FROM visits", at="head")
    staged.run("sql/same_visits")
    for part in parts:
        (ends,) = (ends for ends in staged.edges if ends[1] == part.kind)
        _join_edges(db, staged, ends, "SELECT key FROM same_visits", part.category)
    staged.run("sql/flag_missing_parts", flags=[part.flag for part in parts], given=[], gained=[])
    staged.replace("visits", _with_flags("visits"))
    if "reasons" in staged.properties:
        staged.run("sql/reasons_as_diagnoses")
    staged.replace(
        "drugs",
        """SELECT drugs.* REPLACE (totals.orders AS orders, totals.main AS main) FROM drugs
        JOIN (SELECT head AS key, sum(orders)::BIGINT AS orders, sum(main)::BIGINT AS main
              FROM prescribed GROUP BY head) totals USING (key)""",
    )
    if LABS in parts:
        _join_code_edges(db, staged)
    join_codes(db, staged)
    summarise_contents(staged)


def join_patients(db: Database, staged: Staged, parts: list[Part]) -> dict[str, list[int]]:
    """Give the staged patients all that they have in the graph, or refuse what contradicts it.

    Args:
        db: The graph.
        staged: The files that are being added.
        parts: The optional parts that the graph holds of this dataset.

    Returns:
        The ids of the stored nodes of those patients and their visits, by label.
    """
    read_nodes(db, staged, "Patient", "SELECT key FROM patients")
    read_edges(db, staged, _HAD_VISIT, "SELECT key FROM patients")
    read_edges(db, staged, _HAD_VISIT, "SELECT key FROM visits", at="head")
    if DATASETS[staged.kind].repeats_visit_ids:
        _set_visits_apart(db, staged)
    read_nodes(db, staged, "Visit", "SELECT key FROM visits UNION SELECT head FROM old_had_visit")
    _refuse_other_visits(staged)
    if "Note" in staged.nodes:
        _check_notes(db, staged)
    _join_people(staged)
    staged.run("sql/same_visits")
    staged.run(
        "sql/flag_missing_parts",
        flags=[part.flag for part in staged.given if part in parts or brings(staged, part)],
        given=[part.flag for part, is_given in staged.given.items() if is_given],
        gained=[part.flag for part in gained_parts(staged, parts)],
    )
    staged.run("sql/join_stays")
    staged.replace("stays", _with_flags("stays", "id"))
    staged.run("sql/visits")
    for ends in staged.edges:
        if ends[0] == "Visit" and ends[2] != "Visit":
            _join_edges(db, staged, ends, "SELECT key FROM old_visits")
    if "Note" in staged.nodes:
        staged.sql.execute(
            "UPDATE notes SET time = known.time FROM newly_timed known WHERE notes.id = known.id"
        )
    _join_code_edges(db, staged)
    join_codes(db, staged)
    return {
        "Patient": staged.column("SELECT node FROM old_patients"),
        "Visit": staged.column("SELECT node FROM old_visits"),
    }


def gained_parts(staged: Staged, parts: list[Part]) -> list[Part]:
    """The optional parts that the files are the first to bring, beyond the stored ``parts``."""
    return [part for part in staged.given if part not in parts and brings(staged, part)]


def join_codes(db: Database, staged: Staged) -> None:
    """Add the stored codes that the staged tables use, and keep names that the files lack."""
    read_codes(db, staged)
    name = f'"{staged.source}_name"'
    uses = ["SELECT 'RXNORM:' || head FROM prescribed"]
    for (tail, _, head), table in staged.edges.items():
        ends = {"tail": tail, "head": head}
        uses += [f"SELECT {end} FROM {table}" for end, label in ends.items() if label == "Code"]
    if "code" in properties(staged, "drugs"):
        uses.append("SELECT code FROM drugs")
    used = " UNION ".join(uses)
    staged.replace(
        "codes",
        f"""SELECT key, system, code, coalesce(nullif(new.{name}, code), old.{name}, code) AS {name}
        FROM codes new FULL JOIN old_codes old USING (key, system, code)
        WHERE new.{name} IS NOT NULL OR key IN ({used})""",
    )


def brings(staged: Staged, part: Part) -> bool:
    """Whether the ``staged`` tables hold anything of this ``part``."""
    if part.category:
        return bool(staged.column("FROM notes WHERE category = ? LIMIT 1", part.category))
    return any(staged.size(table) for ends, table in staged.edges.items() if ends[1] == part.kind)


def _join_edges(
    db: Database, staged: Staged, ends: Ends, visits: str, category: str | None = None
) -> None:
    """Add the stored edges of ``visits``, and their heads.

    An edge that both have gets the earlier start, the larger counts and the reasons of both.
    """
    table = staged.edges[ends]
    label = ends[2]
    old = read_edges(db, staged, ends, visits, category=category)
    if ends[1] == LABS.kind:
        staged.run("sql/join_labs")
        aggregate_labs(staged)
        return
    cells = "".join(
        f", {_JOINED.get(name, f'max({name})')} AS {name}" for name in properties(staged, table)
    )
    both = f"(FROM {table} UNION ALL BY NAME FROM {old})"
    staged.replace(table, f"SELECT tail, head{cells} FROM {both} GROUP BY tail, head")
    if label != "Code":
        heads = staged.nodes[label]
        lacking = f"SELECT head FROM {old} EXCEPT SELECT key FROM {heads}"
        stored = f"SELECT * EXCLUDE (node) FROM {read_nodes(db, staged, label, lacking)}"
        staged.replace(heads, f"FROM {heads} UNION ALL BY NAME {stored}")


def _join_code_edges(db: Database, staged: Staged) -> None:
    for ends, table in CODE_EDGES.items():
        if ends in staged.edges:
            old = read_code_edges(db, staged, ends)
            staged.replace(table, f"FROM {table} UNION BY NAME FROM {old}")


def _with_flags(table: str, key: str = "key") -> str:
    flags = "flags || coalesce(missing, []) AS flags"
    return f"SELECT t.* REPLACE ({flags}) FROM {table} t LEFT JOIN missing_parts ON visit = t.{key}"


def _join_people(staged: Staged) -> None:
    """The files may fill in what was blank. Of two deaths on one day, the one with a time wins."""
    columns = [name for name in staged.column("DESCRIBE people") if name != "id"]
    for name in columns:
        as_compared = "::DATE" if name == "death" else ""
        differing = f"""SELECT id FROM people new JOIN old_patients old USING (id)
            WHERE new.{name}{as_compared} <> old.{name}{as_compared}"""
        _refuse(staged, differing, "patient", f"another {name}")
    cells = "".join(f", greatest(new.{name}, old.{name}) AS {name}" for name in columns)
    staged.replace(
        "people", f"SELECT id{cells} FROM people new LEFT JOIN old_patients old USING (id)"
    )


def _refuse_other_visits(staged: Staged) -> None:
    owners = """SELECT head FROM had_visit new JOIN old_had_visit_by_head old USING (head)
        WHERE new.tail <> old.tail"""
    _refuse(staged, owners, "visit", "another patient")
    # A day's visit may gain an earlier event.
    times = """SELECT key FROM visits new JOIN old_visits old USING (key)
        WHERE (new.admitted <> old.admitted AND NOT is_outpatient(new.flags))
           OR new.discharged <> old.discharged"""
    _refuse(staged, times, "visit", "other times")


def _set_visits_apart(db: Database, staged: Staged) -> None:
    """Different patients' visits may share an id, from one set of files to the next as in one."""
    staged.run("sql/set_visits_apart")
    for ends, table in staged.edges.items():
        if ends[0] == "Visit" and ends[2] != "Visit":
            staged.replace(table, _renamed(table, "tail"))
    staged.replace("stays", _renamed("stays", "id"))
    staged.run("sql/visits")
    read_edges(db, staged, _HAD_VISIT, "SELECT key FROM visits", at="head")


def _renamed(table: str, column: str) -> str:
    return f"""SELECT t.* REPLACE (coalesce(renamed, t.{column}) AS {column})
        FROM {table} t LEFT JOIN renamed_visits ON visit = t.{column}"""


def _check_notes(db: Database, staged: Staged) -> None:
    """A note's id may be a mere row number, so notes are first matched by what they say."""
    read_edges(db, staged, _HAS_NOTE, "SELECT key FROM visits")
    read_nodes(db, staged, "Note", "SELECT head FROM old_has_note")
    read_edges(db, staged, _HAS_NOTE, "SELECT key FROM notes", at="head")
    staged.run("sql/match_notes")
    changed = "SELECT key FROM notes SEMI JOIN old_notes USING (key)"
    _refuse(staged, changed, "note", "another text, time or category")


def _refuse(staged: Staged, query: str, what: str, difference: str) -> None:
    if ids := staged.column(f"{query} ORDER BY 1"):
        others = f", as are {len(ids) - 1:,} more" if len(ids) > 1 else ""
        raise KgtoolError(
            f"The {what} {ids[0]} is loaded already with {difference}{others}. --add changes "
            "nothing that is loaded: correct the files, or give all of them with --replace."
        )

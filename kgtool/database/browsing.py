"""Looking at the graph: one query, or Neo4j Browser."""

import json
import os
import re
import sys
import webbrowser
from dataclasses import dataclass
from typing import Any

from kgtool.cypher import statement
from kgtool.database.connection import connect
from kgtool.database.session import Database
from kgtool.database.values import json_safe
from kgtool.workspace import Home


@dataclass(frozen=True)
class BrowserLink:
    url: str
    user: str
    password_source: str

    def __str__(self) -> str:
        return f"{self.url}\nLog in as {self.user}, with the password in {self.password_source}"


def link_to(db: Database, cypher: str, **values: str) -> BrowserLink:
    """A link that puts a query, without its comment lines, in Browser's editor.

    Args:
        db: The graph.
        cypher: The query.
        values: Its parameters. A link cannot carry those, so they are written in as literals.
    """

    def literal(parameter: re.Match[str]) -> str:
        return json.dumps(values[parameter[1]]) if parameter[1] in values else parameter[0]

    lines = [line for line in cypher.splitlines() if not line.startswith("//")]
    text = re.sub(r"\$(\w+)", literal, "\n".join(lines))
    return BrowserLink(db.browser_link(text), db.address.user, db.address.password_source)


def query(
    cypher: str, parameters: dict[str, Any] | None = None, *, home: Home = None
) -> list[dict[str, Any]]:
    """Run one statement, which may write. The rows hold only what JSON can.

    Args:
        cypher: The statement.
        parameters: The value of each ``$name`` in it.
        home: The workspace.
    """
    with connect(home) as db:
        return [json_safe(row) for row in db.run(cypher, **(parameters or {}))]


def browse(cypher: str | None = None, *, launch: bool = True, home: Home = None) -> BrowserLink:
    """A link to Neo4j Browser with a query in its editor, opened where there is a desktop.

    Without a query, the private server offers kgtool's guide.

    Args:
        cypher: The query for the editor.
        launch: Whether to open the link as well as return it.
        home: The workspace.
    """
    with connect(home) as db:
        guide = f":play {db.address.browser}kgtool/guide.html" if db.server else None
        link = link_to(db, cypher or guide or statement("database/sample"))
    # Without a display, Python would start a text browser, which cannot show the page.
    desktop = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & set(os.environ)
    if launch and desktop:
        webbrowser.open(link.url)
    return link

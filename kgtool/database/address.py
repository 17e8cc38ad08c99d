"""Which server a workspace uses, and how to log in to it."""

import os
from dataclasses import dataclass, field
from urllib.parse import quote, urlencode, urlsplit

from kgtool.database.server import PrivateServer
from kgtool.errors import KgtoolError
from kgtool.workspace import Workspace


@dataclass(frozen=True)
class Address:
    uri: str
    user: str
    password: str = field(repr=False)
    password_source: str
    database: str | None
    browser: str

    def browser_link(self, query: str = "") -> str:
        """A link that fills in the login form, except the password, and the query editor."""
        scheme, _, place = self.uri.replace("127.0.0.1", "localhost").partition("://")
        values = {"dbms": f"{scheme}://{self.user}@{place}", "db": self.database}
        if query:
            # Browser cuts the query at these two even when they are encoded; Cypher unescapes them.
            values |= {"cmd": "edit", "arg": query.replace("&", r"\u0026").replace("#", r"\u0023")}
        given = {name: value for name, value in values.items() if value}
        return f"{self.browser}?{urlencode(given, quote_via=quote)}"


def own_address(workspace: Workspace) -> Address | None:
    """The user's own server, if the environment names one and the workspace may use it."""
    uri = os.environ.get("NEO4J_URI")
    if workspace.isolated or not uri:
        return None
    if "@" in uri:
        raise KgtoolError("NEO4J_URI holds a login. Move it to NEO4J_USERNAME and NEO4J_PASSWORD.")
    if "://" not in uri:
        raise KgtoolError("NEO4J_URI has no scheme. Write it as bolt://HOST:PORT or neo4j://HOST.")
    return Address(
        uri,
        os.environ.get("NEO4J_USERNAME") or "neo4j",
        os.environ.get("NEO4J_PASSWORD", ""),
        "NEO4J_PASSWORD",
        os.environ.get("NEO4J_DATABASE") or None,
        os.environ.get("NEO4J_BROWSER_URL") or f"http://{urlsplit(uri).hostname}:7474/browser/",
    )


def private_address(server: PrivateServer) -> Address:
    """Where the running ``server`` listens, with its login."""
    ports = server.ports()
    return Address(
        f"bolt://127.0.0.1:{ports['bolt']}",
        "neo4j",
        server.password_file.read_text().strip(),
        f"the file {server.password_file}",
        "neo4j",
        f"http://localhost:{ports['http']}/browser/",
    )

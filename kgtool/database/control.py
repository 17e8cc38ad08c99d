"""Starting and stopping the private server."""

from dataclasses import dataclass

from kgtool.database.address import own_address, private_address
from kgtool.database.connection import connect
from kgtool.database.server import PrivateServer
from kgtool.database.session import exclusive
from kgtool.workspace import Home, Workspace


@dataclass(frozen=True)
class DatabaseStatus:
    """``password_source`` says where the password is kept, never what it is."""

    private: bool
    running: bool
    uri: str | None = None
    browser: str | None = None
    user: str | None = None
    password_source: str | None = None

    def __str__(self) -> str:
        if not self.running:
            return "The private Neo4j is stopped."
        return (
            f"{'The private' if self.private else 'Your'} Neo4j is running at {self.uri}\n"
            f"Browser: {self.browser}\n"
            f"Log in as {self.user}, with the password in {self.password_source}"
        )


def database_status(home: Home = None) -> DatabaseStatus:
    """Say whether the server is up, and where. It starts nothing.

    Args:
        home: The workspace.
    """
    workspace = Workspace.at(home)
    if own_address(workspace):
        with connect(workspace) as db:
            address = db.address
            private = False
    elif (server := PrivateServer(workspace)).process():
        address = private_address(server)
        private = True
    else:
        return DatabaseStatus(private=True, running=False)
    link = address.browser_link()
    return DatabaseStatus(private, True, address.uri, link, address.user, address.password_source)


def start_database(home: Home = None) -> DatabaseStatus:
    """Start the private server, downloading Neo4j on first use. It runs until it is stopped.

    Args:
        home: The workspace.
    """
    with connect(home):
        return database_status(home)


def stop_database(home: Home = None) -> DatabaseStatus:
    """Stop the private server. The user's own server is never stopped.

    Args:
        home: The workspace.
    """
    server = PrivateServer(Workspace.at(home))
    if server.process():
        with exclusive(server.workspace):
            server.stop()
    return DatabaseStatus(private=True, running=False)

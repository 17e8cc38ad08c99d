"""The Neo4j boundary: the private server, and connections to it or to the user's own."""

from kgtool.database.backup import dump_database, restore_database
from kgtool.database.browsing import browse, query
from kgtool.database.connection import connect, has_database
from kgtool.database.control import database_status, start_database, stop_database
from kgtool.database.loads import finished_loads, load_problems, stored_loads
from kgtool.database.session import Database

__all__ = [
    "Database",
    "browse",
    "connect",
    "database_status",
    "dump_database",
    "finished_loads",
    "has_database",
    "load_problems",
    "query",
    "restore_database",
    "start_database",
    "stop_database",
    "stored_loads",
]

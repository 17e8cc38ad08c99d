"""The Neo4j boundary: the private server, and connections to it or to the user's own."""

// The offline importer cannot tell an empty list from a missing one.
MATCH (n:Visit) WHERE n.flags IS NULL
CALL (n) { SET n.flags = [] } IN TRANSACTIONS OF 20000 ROWS

// The offline importer cannot tell an empty list from a missing one.
MATCH (n:<<label>>) WHERE n.<<property>> IS NULL
CALL (n) { SET n.<<property>> = [] } IN TRANSACTIONS OF 20000 ROWS

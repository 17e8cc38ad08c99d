// Delete the edges of one type that a load made. A user's edges have no `load`, and stay.
// Going node by node keeps the server from gathering all the edges in memory first.
MATCH (tail:Concept)
CALL (tail) {
  MATCH (tail)-[edge:RELATED {load: $source}]->()
  DELETE edge
} IN TRANSACTIONS OF 1000 ROWS

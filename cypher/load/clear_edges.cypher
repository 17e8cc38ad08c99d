// Delete the edges of one type that a load made. A user's edges have no `load`, and stay.
MATCH (:Concept)-[edge:RELATED {load: $source}]->()
CALL (edge) { DELETE edge } IN TRANSACTIONS OF 20000 ROWS

// Delete edges that a load made and its files no longer hold.
UNWIND $edges AS wanted
MATCH ()-[edge]->() WHERE id(edge) = wanted AND edge.load = $source
DELETE edge

// Predictions of $run whose visit was deleted. Those on held-out visits are about to be written
// again, and so go. The others are marked.
MATCH (:Run {id: $run})-[:MADE]->(prediction) WHERE NOT EXISTS { (prediction)-[:FOR]->() }
CALL (prediction) {
  SET prediction.orphaned = true
  WITH prediction WHERE prediction.correct IS NOT NULL
  DETACH DELETE prediction
} IN TRANSACTIONS OF 5000 ROWS

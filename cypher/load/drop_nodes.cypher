// Delete nodes that the new files no longer hold. One that has more than loads gave it (an edge, a
// label, or a property outside $loaded) is emptied instead, and stays as a placeholder.
// The loader puts each table's own label in place of this one.
UNWIND $rows AS wanted
MATCH (n:Visit) WHERE id(n) = wanted
WITH n, size(labels(n)) > 1 OR any(name IN keys(n) WHERE NOT name IN $loaded)
        OR EXISTS { (n)-[edge]-() WHERE edge.load IS NULL } AS stays
CALL (n, stays) {
  WITH n WHERE stays
  CALL (n) { MATCH (n)-[edge]-() WHERE edge.load IS NOT NULL DELETE edge }
  CALL (n) { MATCH (n)<-[:FOR]-(prediction:Prediction) SET prediction.orphaned = true }
  SET n += $cleared, n.was = 'Visit', n:Removed
  REMOVE n:Visit
}
WITH n WHERE NOT stays
DETACH DELETE n

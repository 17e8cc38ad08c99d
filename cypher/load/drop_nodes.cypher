// Delete nodes that the new files no longer hold. One that has more than loads gave it (an edge, a
// label, or a property outside $loaded) is emptied instead, and stays as a placeholder.
UNWIND $rows AS wanted
MATCH (n:<<label>>) WHERE id(n) = wanted
WITH n, size(labels(n)) > 1 OR any(name IN keys(n) WHERE NOT name IN $loaded)
        OR EXISTS { (n)-[edge]-() WHERE edge.load IS NULL } AS stays
CALL (n, stays) {
  WITH n WHERE stays
  CALL (n) { MATCH (n)-[edge]-() WHERE edge.load IS NOT NULL DELETE edge }
  CALL (n) { MATCH (n)<-[:FOR]-(prediction:Prediction) SET prediction.orphaned = true }
  SET n += $cleared, n.was = '<<label>>', n:Removed
  REMOVE n:<<label>>
}
WITH n WHERE NOT stays
DETACH DELETE n

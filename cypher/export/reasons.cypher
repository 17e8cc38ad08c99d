// For each visit of the $patients and drug class, the visit's diagnoses that it was prescribed for.
UNWIND $patients AS id
MATCH (:Patient {dataset: $dataset, id: id})-[:HAD_VISIT]->(visit:Visit)
CALL (visit) {
  MATCH (visit)-[order:PRESCRIBED]->(drug) WHERE order.reasons IS NOT NULL
  WITH order, drug
  MATCH (visit)-[:DIAGNOSED]->(reason) WHERE reason.code IN order.reasons
  WITH drug, reason
  MATCH (drug)-[:CLASSIFIED_AS]->(class)
  RETURN DISTINCT class, reason
}
RETURN visit.id AS visit, class.system + ':' + class.code AS drug,
       reason.system + ':' + reason.code AS reason

// The diagnoses of the $patients that are known only as the reason for a treatment.
UNWIND $patients AS id
MATCH (:Patient {dataset: $dataset, id: id})-[:HAD_VISIT]->(visit:Visit)-[:DIAGNOSED {count: 0}]->(code)
RETURN visit.id AS visit, code.system + ':' + code.code AS key

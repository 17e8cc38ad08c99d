// The visits of each of the $patients, by id.
UNWIND $patients AS id
MATCH (patient:Patient {dataset: $dataset, id: id})
RETURN collect([id, COLLECT { MATCH (patient)-[:HAD_VISIT]->(visit:Visit) RETURN visit.id }]) AS rows

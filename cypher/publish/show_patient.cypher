// The last visit of the patient that the run predicts, with its predictions and their codes.
MATCH (r:Run {id: $run})
MATCH (:Patient {dataset: $dataset, id: $patient})-[:HAD_VISIT]->(v)<-[:FOR]-({run: r.id})
WITH r, v ORDER BY v.position DESC LIMIT 1
MATCH a = (:Patient)-[:HAD_VISIT]->(v)<-[:FOR]-(p {run: r.id})
OPTIONAL MATCH b = (p)-[:PREDICTS]->()
RETURN a, b

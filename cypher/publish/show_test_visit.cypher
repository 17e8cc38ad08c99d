// A test visit that $run predicts, with its patient, its predictions and their codes.
MATCH (:Run {id: $run})-[:MADE]->({split: 'test'})-[:FOR]->(v:Visit)
WITH v ORDER BY v.position = 1 DESC, v.id LIMIT 1
MATCH a = (:Patient)-[:HAD_VISIT]->(v)<-[:FOR]-(p {run: $run})
OPTIONAL MATCH b = (p)-[:PREDICTS]->()
RETURN a, b

// A run's learned vector for each concept or code in $rows. The label is the run's own.
MATCH (run:Run {id: $run})
UNWIND $rows AS row
WITH run, row, split(row.key, ':')[0] AS system
OPTIONAL MATCH (concept:Concept {cui: row.key})
OPTIONAL MATCH (code:Code {system: system, code: substring(row.key, size(system) + 1)})
WITH run, row, coalesce(concept, code) AS node
WHERE node IS NOT NULL AND NOT EXISTS { (node)<-[:OF]-(earlier) WHERE [earlier.run] = [$run] }
CREATE (run)-[:LEARNED]->(embedding:Embedding:<<label>> {run: $run})-[:OF]->(node)
WITH embedding, row
CALL db.create.setNodeVectorProperty(embedding, 'vector', row.vector)

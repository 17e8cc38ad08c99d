// A run's learned vector for each concept or code in $rows. The label is the run's own.
MATCH (run:Run {id: $run})
UNWIND $rows AS row
OPTIONAL MATCH (concept:Concept {cui: row.key})
OPTIONAL MATCH (code:Code {system: split(row.key, ':')[0], code: split(row.key, ':')[1]})
WITH run, row, coalesce(concept, code) AS node
WHERE node IS NOT NULL AND NOT EXISTS { (node)<-[:OF]-(earlier) WHERE [earlier.run] = [$run] }
CREATE (run)-[:LEARNED]->(embedding:Embedding:<<label>> {run: $run})-[:OF]->(node)
WITH embedding, row
CALL db.create.setNodeVectorProperty(embedding, 'vector', row.vector)

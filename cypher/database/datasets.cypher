// The datasets that have patients. With the id, the planner takes the index.
MATCH (load:Load)
WHERE EXISTS { MATCH (patient:Patient {dataset: load.source}) WHERE patient.id IS NOT NULL }
RETURN load.source AS dataset
ORDER BY dataset

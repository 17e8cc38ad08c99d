// The datasets that have patients.
MATCH (load:Load)
WHERE EXISTS { (:Patient {dataset: load.source}) }
RETURN load.source AS dataset
ORDER BY dataset

// The loads that brought patients.
MATCH (load:Load) WHERE EXISTS { MATCH (p:Patient) WHERE p.dataset = load.source }
RETURN load.source AS dataset ORDER BY dataset

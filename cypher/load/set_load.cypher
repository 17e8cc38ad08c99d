// Record how far a load has come.
MERGE (load:Load {source: $source})
SET load += $properties

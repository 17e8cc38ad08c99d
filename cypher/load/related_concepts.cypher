// The concepts, and the placeholders for concepts, that a load of relations has edges at.
MATCH (n:Concept|Removed) WHERE EXISTS { (n)-[:RELATED {load: $source}]-() }
RETURN collect(id(n)) AS ids

// The node ids of all concepts.
MATCH (concept:Concept) RETURN collect(id(concept)) AS nodes

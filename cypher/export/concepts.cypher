// The concepts with the node ids $concepts.
UNWIND $concepts AS wanted
MATCH (concept:Concept)
WHERE id(concept) = wanted
RETURN collect([wanted, concept.cui, coalesce(concept.name, concept.cui)]) AS concepts

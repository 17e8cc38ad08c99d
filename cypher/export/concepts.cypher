// The concepts with the node ids $concepts.
UNWIND $concepts AS wanted
MATCH (concept:Concept)
WHERE id(concept) = wanted
RETURN wanted AS id, concept.cui AS key, coalesce(concept.name, concept.cui) AS name

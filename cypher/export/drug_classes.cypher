// Every drug with each of its classes, as node ids.
MATCH (drug:Drug)-[:CLASSIFIED_AS]->(class:Code)
RETURN collect([id(drug), id(class)]) AS pairs

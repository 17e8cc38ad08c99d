// Every drug with each of its classes, as node ids.
MATCH (drug:Drug)-[:CLASSIFIED_AS]->(class:Code)
RETURN id(drug) AS drug, id(class) AS class

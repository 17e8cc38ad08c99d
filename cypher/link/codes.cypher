// The codes that UMLS does not place in a tree, and any that an earlier linking touched.
MATCH (code:Code)
WITH code, EXISTS { (code)-[:CHILD_OF {load: 'umls'}]->() } AS placed,
     COLLECT { MATCH (code)-[:CHILD_OF {load: 'link'}]->(parent) RETURN parent.code } AS parents
WHERE NOT placed OR code.derived OR parents <> []
RETURN properties(code) AS properties, placed, parents,
       CASE WHEN code.derived THEN EXISTS { (code)-[edge]-() WHERE edge.load IS NULL } END AS anchored

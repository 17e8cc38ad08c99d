// Give each drug its classes, in place of those that an earlier linking gave it.
UNWIND $rows AS row
MATCH (drug) WHERE id(drug) = row.id
CALL (drug) { MATCH (drug)-[old:CLASSIFIED_AS {load: 'link'}]->() DELETE old }
UNWIND row.classes AS class
MATCH (code:Code {system: class[0], code: class[1]})
CREATE (drug)-[:CLASSIFIED_AS {via: class[2], load: 'link'}]->(code)

// Tie the codes with the keys $keys to the concepts that list them, and to no others.
CALL () {
  MATCH (code:Code)-[old:MEANS {load: 'link'}]->(concept)
  WHERE NOT code.system + ':' + code.code IN coalesce(concept.codes, [])
  DELETE old
}
MATCH (concept:Concept) WHERE concept.codes IS NOT NULL
UNWIND concept.codes AS key
WITH concept, key WHERE key IN $keys
WITH concept, split(key, ':') AS parts
MATCH (code:Code {system: parts[0], code: parts[1]})
MERGE (code)-[:MEANS {load: 'link'}]->(concept)

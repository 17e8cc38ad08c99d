// Each of the $codes, as [system, code], with its node id and those of its concepts.
UNWIND $codes AS wanted
MATCH (code:Code {system: wanted[0], code: wanted[1]})
RETURN collect([
  wanted[0] + ':' + wanted[1], id(code),
  COLLECT { MATCH (code)-[:MEANS]->(concept:Concept) RETURN id(concept) }
]) AS rows

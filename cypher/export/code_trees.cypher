// The codes with the node ids $codes and all their ancestors, each with its parents, its concept,
// and the codes that its relations lead to.
UNWIND $codes AS wanted
MATCH (used:Code)-[:CHILD_OF*0..]->(code:Code)
WHERE id(used) = wanted
WITH DISTINCT code
CALL (code) {
  OPTIONAL MATCH (code)-[:MEANS]->(concept:Concept)
  RETURN concept ORDER BY concept.cui LIMIT 1
}
RETURN collect([
  id(code), code.system + ':' + code.code, coalesce(code.name, code.code),
  COLLECT {
    MATCH (code)-[:CHILD_OF]->(parent:Code)
    RETURN parent.system + ':' + parent.code AS key ORDER BY key
  },
  concept.cui, coalesce(concept.name, concept.cui),
  COLLECT { MATCH (code)-[:RELATED]->(other:Code) RETURN DISTINCT id(other) }
]) AS codes

// For each of the $nodes, the keys of those that a relation ties it to, along the arrow. A node is
// [key, system, code], and is a concept with its codes, or a code that has no concept.
// A relation from UMLS counts if it comes from one of $sources. Any other always counts, as do the
// parents in OMOP's vocabulary.
UNWIND $nodes AS node
WITH node[0] AS key, COLLECT {
  MATCH (:Concept {cui: node[0]})-[relation]<<arrow>>(other:Concept)
  WHERE relation.sources IS NULL
     OR any(source IN relation.sources WHERE source IN $sources OR NOT source IN $loaded)
  RETURN other.cui
} + COLLECT {
  WITH node WHERE $with_codes
  CALL (node) {
    MATCH (:Concept {cui: node[0]})-[tie:RELATED]<<arrow>>(other:Code) RETURN tie, other
    UNION
    MATCH (:Concept {cui: node[0]})<-[:MEANS]-(:Code)-[tie:RELATED|CHILD_OF]<<arrow>>(other:Code|Concept)
    RETURN tie, other
    UNION
    MATCH (:Code {system: node[1], code: node[2]})-[tie:RELATED|CHILD_OF]<<arrow>>(other:Code|Concept)
    RETURN tie, other
  }
  WITH other WHERE tie:RELATED OR NOT tie.load IN ['umls', 'link']
  WITH other, COLLECT { MATCH (other)-[:MEANS]->(meaning:Concept) RETURN meaning.cui ORDER BY meaning.cui } AS cuis
  RETURN coalesce(other.cui, head(cuis), other.system + ':' + other.code)
} AS others
RETURN collect([key, others]) AS rows

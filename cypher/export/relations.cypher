// For each of the $nodes, the keys of those that a relation ties it to, along the arrow. A node is
// [key, system, code], and is a concept with its codes, or a code that has no concept.
// A relation from UMLS counts if it comes from one of $sources. Any other always counts.
UNWIND $nodes AS node
WITH node[0] AS key, COLLECT {
  MATCH (:Concept {cui: node[0]})-[relation]<<arrow>>(other:Concept)
  WHERE relation.sources IS NULL
     OR any(source IN relation.sources WHERE source IN $sources OR NOT source IN $loaded)
  RETURN other.cui
}
<<code_relations>>
AS others
RETURN collect([key, others]) AS rows

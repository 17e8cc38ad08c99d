// For each of $cuis, the concepts that a relation of any type ties it to, along the arrow.
// A relation from UMLS counts if it comes from one of $sources. One that a user made always counts.
UNWIND $cuis AS cui
MATCH (concept:Concept {cui: cui})
RETURN collect([cui, COLLECT {
  MATCH (concept)-[relation]<<arrow>>(other:Concept)
  WHERE relation.sources IS NULL
     OR any(source IN relation.sources WHERE source IN $sources OR NOT source IN $loaded)
  RETURN other.cui
}]) AS rows

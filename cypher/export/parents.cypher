// The codes and concepts with the node ids $nodes, each with its key, its name, the ids of what it
// is a kind of, and a concept's SNOMED CT and RxNorm codes. Sources count as in relations.cypher.
UNWIND $nodes AS wanted
MATCH (node) WHERE id(node) = wanted
RETURN collect([
  wanted, coalesce(node.cui, node.system + ':' + node.code), node.name,
  COLLECT {
    MATCH (node)-[edge:CHILD_OF|MEANS|ISA]->(parent:Code|Concept)
    WHERE edge.sources IS NULL
       OR any(source IN edge.sources WHERE source IN $sources OR NOT source IN $loaded)
    RETURN id(parent) AS parent
    UNION MATCH (node:Code)-[:RELATED {rela: 'is_a'}]->(parent:Code|Concept) RETURN id(parent) AS parent
  },
  coalesce(node.codes, [])
]) AS rows

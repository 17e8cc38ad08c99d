// The edges from the nodes with the ids $nodes: those of the relations $wanted, or else all. A row is
// a node, a relation, whether its source counts (as in relations.cypher), the number of such edges,
// and their targets. Those are left out where the source does not count, or they are over $most.
UNWIND $nodes AS wanted
MATCH (node)-[edge]->(other:Code|Concept) WHERE id(node) = wanted
WITH wanted, other, edge, toLower(coalesce(edge.rela, type(edge))) AS relation
WHERE $wanted IS NULL OR relation IN $wanted
WITH wanted, relation, other, max(
  edge.sources IS NULL
  OR any(source IN edge.sources WHERE source IN $sources OR NOT source IN $loaded)
) AS counts
WITH wanted, relation, counts, collect(id(other)) AS others
RETURN collect([
  wanted, relation, counts, size(others),
  CASE WHEN counts AND size(others) <= $most THEN others ELSE [] END
]) AS rows

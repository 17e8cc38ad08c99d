// The edges of one type that a load made from $tails. A user's edges have no `load`.
// The loader puts each table's own type and properties in place of these.
UNWIND $tails AS wanted
MATCH (tail) WHERE id(tail) = wanted
MATCH (tail)-[edge:RELATED {load: $source}]->(head)
RETURN collect([id(edge), wanted, id(head), edge.rel]) AS edges

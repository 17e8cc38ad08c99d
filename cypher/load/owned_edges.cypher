// The edges of one type that a load made from $tails. A user's edges have no `load`.
UNWIND $tails AS wanted
MATCH (tail) WHERE id(tail) = wanted
MATCH (tail)-[edge:<<type>> {load: $source}]->(head)
RETURN collect([id(edge), wanted, id(head)<<properties>>]) AS edges

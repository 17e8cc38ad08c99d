// The key of each of the $nodes, as the staged tables spell it. A concept that an earlier load has
// given up has no sources, and no key.
UNWIND $nodes AS wanted
MATCH (n) WHERE id(n) = wanted
RETURN collect([wanted, CASE
  WHEN n:Code THEN n.system + ':' + n.code
  WHEN n:Concept AND n.sources = [] THEN null
  ELSE coalesce(n.cui, n.id)
END]) AS nodes

// How the categories among the ids $nodes that have no mapping get their equivalents, as in
// equivalents.cypher. A row is an edge, as its source's id, its relation and its target's id.
UNWIND $nodes AS wanted
MATCH (code:Code) WHERE id(code) = wanted
  AND NOT EXISTS { (code)-[tie:RELATED]-() WHERE tie.rela IN $same }
MATCH path = (code)<-[:CHILD_OF*1..3]-()-[tie:RELATED]-(:Code) WHERE tie.rela IN $same
UNWIND relationships(path) AS edge
WITH DISTINCT edge
RETURN collect([id(startNode(edge)), toLower(coalesce(edge.rela, type(edge))), id(endNode(edge))]) AS rows

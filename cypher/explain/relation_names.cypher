// For each pair of keys in $pairs, what the graph calls a relation between their concepts or codes,
// and whether it runs from the first to the second.
UNWIND $pairs AS pair
WITH [key IN pair | COLLECT {
  MATCH (n:Concept {cui: key}) RETURN n
  UNION MATCH (n:Code)-[:MEANS]->(:Concept {cui: key}) RETURN n
  UNION WITH split(key, ':')[0] AS system
        MATCH (n:Code {system: system, code: substring(key, size(system) + 1)}) RETURN n
}] AS ends
RETURN head(COLLECT {
  UNWIND ends[0] AS a
  UNWIND ends[1] AS b
  MATCH (a)-[edge]-(b) WHERE (a:Concept AND b:Concept) OR edge:RELATED
  WITH toLower(replace(coalesce(edge.rela, type(edge)), '_', ' ')) AS name, startNode(edge) = a AS forward
  RETURN [name, forward] ORDER BY name = 'related', name
}) AS relation

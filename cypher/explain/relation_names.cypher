// For each pair of keys in $pairs, what the graph calls a relation between their concepts, and
// whether it runs from the first to the second.
UNWIND $pairs AS pair
RETURN head(COLLECT {
  MATCH (a:Concept {cui: pair[0]})-[edge]-(:Concept {cui: pair[1]})
  WITH toLower(replace(coalesce(edge.rela, type(edge)), '_', ' ')) AS name, startNode(edge) = a AS forward
  RETURN [name, forward] ORDER BY name = 'related', name
}) AS relation

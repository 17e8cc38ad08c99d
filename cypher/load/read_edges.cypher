// A dataset's edges of one type at the nodes with the $keys: both ends' keys, and the properties
// $names.
UNWIND $keys AS key
MATCH (<<end>>:<<label>> {dataset: $source, id: key})
MATCH (tail)-[edge:<<type>> {load: $source}]->(head)
WHERE $category IS NULL OR head.category = $category
RETURN collect(
  [tail.id, CASE WHEN head:Code THEN head.system + ':' + head.code ELSE head.id END] +
  [name IN $names | CASE WHEN name IN $times THEN toString(edge[name]) ELSE edge[name] END]
) AS rows

// A dataset's edges of one type from the codes on which it has left its $name: both ends' keys, and
// the properties $names.
MATCH (tail:Code) WHERE tail[$name] IS NOT NULL
MATCH (tail)-[edge:<<type>> {load: $source}]->(head)
RETURN collect(
  [tail.system + ':' + tail.code, head.system + ':' + head.code] + [name IN $names | edge[name]]
) AS rows

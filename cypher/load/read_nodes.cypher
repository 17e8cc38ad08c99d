// A dataset's nodes with the $keys: the node id, the key, and the properties $names.
// Those among $times travel as text.
UNWIND $keys AS key
MATCH (n:<<label>> {dataset: $source, id: key}) WHERE n.load = $source
RETURN collect(
  [id(n), key] + [name IN $names | CASE WHEN name IN $times THEN toString(n[name]) ELSE n[name] END]
) AS rows

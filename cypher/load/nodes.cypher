// Make or update one batch of nodes, given as one list a property.
// The loader puts each table's own label, key and properties in place of these.
UNWIND range(0, $size - 1) AS i
MERGE (n:Concept {cui: $cui[i]})
SET n.name = $name[i]
RETURN collect(i) AS places, collect(id(n)) AS ids

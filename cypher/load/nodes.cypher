// Make or update one batch of nodes, given as one list a property.
UNWIND range(0, $size - 1) AS i
MERGE (n:<<label>> {<<key>>})
SET <<assignments>>
RETURN collect(i) AS places, collect(id(n)) AS ids

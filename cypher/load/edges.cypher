// One batch of edges, grouped by start node: those of $tails[g] lie from $bounds[g] to $bounds[g + 1].
UNWIND range(0, size($tails) - 1) AS g
MATCH (tail) WHERE id(tail) = $tails[g]
UNWIND range($bounds[g], $bounds[g + 1] - 1) AS i
MATCH (head) WHERE id(head) = $heads[i]
CREATE (tail)-[:<<type>> {<<properties>>load: $source}]->(head)

// Delete nodes that the new files no longer hold.
UNWIND $rows AS wanted
MATCH (n) WHERE id(n) = wanted
DETACH DELETE n

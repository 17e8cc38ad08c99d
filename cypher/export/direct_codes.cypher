// Part of visits.cypher: the codes that a visit has an edge of this type to.
COLLECT { MATCH (visit)-[:<<type>>]->(code) RETURN id(code) }

// A first picture: one patient's visits and what they link to.
MATCH (p:Patient) WITH p LIMIT 1
MATCH path = (p)-[:HAD_VISIT]->(:Visit)-[:DIAGNOSED|UNDERWENT|FOR]-()
RETURN path LIMIT 100

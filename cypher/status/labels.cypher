// The mean number of drug classes of a visit that has orders.
MATCH (visit:Visit) WHERE visit.dataset = $dataset AND EXISTS { (visit)-[:PRESCRIBED]->() }
RETURN avg(COUNT {
  MATCH (visit)-[:PRESCRIBED]->()-[:CLASSIFIED_AS]->(class) RETURN DISTINCT class
}) AS labels

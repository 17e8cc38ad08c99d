// What no load made among the edges of the $nodes: predictions, and the user's own.
UNWIND $nodes AS wanted
MATCH (n) WHERE id(n) = wanted
MATCH (n)-[edge]-(other) WHERE edge.load IS NULL AND NOT other:Evidence|Embedding
RETURN collect([id(edge), other:Prediction]) AS edges

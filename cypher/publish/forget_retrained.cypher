// A run that was trained afresh keeps its id. Remove what the earlier training made.
MATCH (run:Run {id: $run})-[:MADE|LEARNED]->(own)
WHERE run.created <> $created
CALL (own) { DETACH DELETE own } IN TRANSACTIONS OF 5000 ROWS

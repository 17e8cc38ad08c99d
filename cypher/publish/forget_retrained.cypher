// A run that was trained afresh keeps its id. Remove the predictions of the earlier training.
MATCH (run:Run {id: $run})-[:MADE]->(prediction:Prediction)
WHERE run.created <> $created
CALL (prediction) { DETACH DELETE prediction } IN TRANSACTIONS OF 5000 ROWS

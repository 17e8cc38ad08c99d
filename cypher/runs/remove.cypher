// Delete $run with its metrics, predictions, vectors and explanations. The run itself goes last,
// so that an interrupted removal can be run again.
MATCH (run:Run {id: $run})
WITH run, COLLECT { MATCH (run)-[:MADE|SCORED|LEARNED|EXPLAINED]->(own) RETURN own } AS own,
     COLLECT {
       MATCH (run)-[:EXPLAINED]->(explanation)
       MATCH (evidence:Evidence {explanation: explanation.id}) RETURN evidence
     } AS evidence
UNWIND evidence + own + run AS node
CALL (node) { DETACH DELETE node } IN TRANSACTIONS OF 5000 ROWS

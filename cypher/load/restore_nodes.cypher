// Turn placeholders back into what they were, so that what points at them is linked again.
UNWIND $rows AS wanted
MATCH (n:Removed) WHERE id(n) = wanted
SET n:<<label>>
REMOVE n:Removed, n.was
WITH n
MATCH (n)<-[:FOR]-(prediction:Prediction)
REMOVE prediction.orphaned

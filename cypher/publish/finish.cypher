// Mark a run as whole, and count its predictions.
MATCH (run:Run {id: $run})
SET run.state = 'done'
RETURN COUNT { (run)-[:MADE]->() } AS predictions

// Mark a run as whole, and count its predictions on held-out visits.
MATCH (run:Run {id: $run})
SET run.state = 'done', run.vector_index = $index
RETURN COUNT { (run)-[:MADE]->(p) WHERE p.split IN ['validation', 'test'] } AS predictions

// Mark a run as whole.
MATCH (run:Run {id: $run})
SET run.state = 'done', run.vector_index = $index

// Say that $run is no longer whole.
MATCH (run:Run {id: $run})
SET run.state = 'removing'

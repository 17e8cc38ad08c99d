// A run with its metrics. It stays in the state 'writing' until all its predictions are there.
MERGE (run:Run {id: $run})
SET run += $facts, run.state = 'writing'
WITH run
UNWIND $metrics AS row
MERGE (run)-[:SCORED]->(metric:Metric {task: row.task, split: row.split, metric: row.metric})
SET metric += row

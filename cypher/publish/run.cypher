// A run with its metrics. Its $state is 'writing' if predictions are to follow.
MERGE (run:Run {id: $run})
SET run += $facts, run.state = coalesce($state, run.state, 'metrics only')
WITH run
UNWIND $metrics AS row
MERGE (run)-[:SCORED]->(metric:Metric {task: row.task, split: row.split, metric: row.metric})
SET metric += row

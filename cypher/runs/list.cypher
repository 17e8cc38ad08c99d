// Every run in the graph.
MATCH (run:Run)
RETURN run.id AS id, run.dataset AS dataset, run.tasks AS tasks, run.created AS created,
       run.state AS state

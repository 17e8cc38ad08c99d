// One prediction per visit in $rows, unless it is there already, linked to its first $linked codes.
MATCH (run:Run {id: $run})
UNWIND $rows AS row
MATCH (visit:Visit {dataset: $dataset, id: row.visit})
// Compared as a list, so that the planner starts from the visit and not from all of the run.
WHERE NOT EXISTS { (visit)<-[:FOR]-(earlier) WHERE [earlier.run, earlier.task] = [$run, $task] }
CREATE (run)-[:MADE]->(prediction:Prediction {
  run: $run, task: $task, split: row.split,
  labels: row.label, scores: row.score, correct: row.truth,
  name: CASE WHEN $linked > 0 THEN $task
        ELSE row.label[0] + ' ' + toString(toInteger(round(100 * row.score[0]))) + '%' END
})-[:FOR]->(visit)
WITH prediction, row
UNWIND range(0, size(row.label[..$linked]) - 1) AS rank
WITH prediction, row, rank, split(row.label[rank], ':') AS key
MATCH (code:Code {system: key[0], code: key[1]})
CREATE (prediction)-[:PREDICTS {rank: rank + 1, score: row.score[rank], correct: row.truth[rank]}]->(code)

// One prediction per row of $rows, in place of any earlier one, linked to its first $linked codes.
// The split 'upcoming' is for the visit after the one that it is tied to. A row without its truth
// keeps that of an earlier prediction with the same labels. A task that is predicted $anytime
// has one for each time.
MATCH (run:Run {id: $run})
UNWIND $rows AS row
MATCH (visit:Visit {dataset: $dataset, id: row.visit})
WHERE row.patient IN COLLECT { MATCH (visit)<-[:HAD_VISIT]-(patient) RETURN patient.id }
CALL (visit, row) {
  // Compared as a list, so that the planner starts from the visit and not from all of the run.
  MATCH (visit)<-[:FOR]-(earlier)
  WHERE [earlier.run, earlier.task, earlier.split = 'upcoming'] = [$run, $task, row.split = 'upcoming']
    AND (NOT $anytime OR coalesce(earlier.time = row.prediction_time, true))
  WITH earlier, CASE WHEN earlier.labels = row.label THEN earlier.correct END AS known
  DETACH DELETE earlier
  RETURN head(collect(known)) AS known
}
WITH run, visit, row, coalesce(row.truth, known) AS truth
CREATE (run)-[:MADE]->(prediction:Prediction {
  run: $run, task: $task, split: row.split, patient: row.patient, time: row.prediction_time,
  labels: row.label, scores: row.score, correct: truth,
  name: CASE row.split WHEN 'upcoming' THEN 'next visit: ' ELSE '' END +
        CASE WHEN $linked > 0 THEN $task
        ELSE row.label[0] + ' ' + toString(toInteger(round(100 * row.score[0]))) + '%' END
})-[:FOR]->(visit)
WITH prediction, row, truth
CALL (prediction, row, truth) {
  UNWIND range(0, size(row.label[..$linked]) - 1) AS rank
  WITH rank, row.label[rank] AS key, split(row.label[rank], ':')[0] AS system
  MATCH (code:Code {system: system, code: substring(key, size(system) + 1)})
  CREATE (prediction)-[:PREDICTS {rank: rank + 1, score: row.score[rank], correct: truth[rank]}]->(code)
}
RETURN count(prediction) AS written

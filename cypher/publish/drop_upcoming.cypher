// Remove what $run predicted for the next visit of the patients $rows, which may have come since.
UNWIND $rows AS id
MATCH (:Patient {dataset: $dataset, id: id})-[:HAD_VISIT]->()<-[:FOR]-(earlier:Prediction)
WHERE [earlier.run, earlier.split] = [$run, 'upcoming'] AND earlier.task IN $tasks
DETACH DELETE earlier

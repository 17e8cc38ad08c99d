// A prediction is orphaned too while its visit's id belongs to another patient.
MATCH (prediction:Prediction)-[:FOR]->(:Visit {dataset: $source})<-[:HAD_VISIT]-(patient:Patient)
WITH prediction, prediction.patient <> patient.id AS orphaned
WHERE orphaned <> coalesce(prediction.orphaned, false)
CALL (prediction, orphaned) {
  SET prediction.orphaned = CASE WHEN orphaned THEN true END
} IN TRANSACTIONS OF 20000 ROWS

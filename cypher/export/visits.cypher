// One row per visit of the $patients, with what it holds as lists of node ids, which are much
// quicker to send than keys. They are never stored. Times are seconds since 1970; $unknown stands
// for a missing one, because collect() skips nulls and would misalign the paired lists.
WITH localdatetime('1970-01-01T00:00') AS epoch
UNWIND $patients AS id
MATCH (patient:Patient {dataset: $dataset, id: id})-[:HAD_VISIT]->(visit:Visit)
CALL (visit, epoch) {
  MATCH (visit)-[order:PRESCRIBED]->(drug)
  RETURN collect(id(drug)) AS drugs,
         collect(coalesce(duration.inSeconds(epoch, order.start).seconds, $unknown)) AS drug_times,
         collect(coalesce(order.coded, 0)) AS coded_orders
}
CALL (visit, epoch) {
  WITH visit WHERE $with_notes
  MATCH (visit)-[mention:MENTIONS]->(concept)
  RETURN collect(id(concept)) AS concepts,
         collect(coalesce(mention.negated, false)) AS negated,
         collect(coalesce(duration.inSeconds(epoch, mention.first).seconds, $unknown))
           AS concept_times
}
RETURN patient.id AS patient, visit.id AS visit, visit.position AS position,
       patient.split AS split, patient.sex AS sex, visit.age AS age,
       duration.inSeconds(epoch, visit.admitted).seconds AS admitted,
       duration.inSeconds(epoch, visit.discharged).seconds AS discharged,
       duration.inSeconds(epoch, patient.death).seconds AS death,
       coalesce(visit.died, false) AS died, coalesce(visit.flags, []) AS flags,
       COLLECT { MATCH (visit)-[:DIAGNOSED]->(code) RETURN id(code) } AS diagnoses,
       drugs, drug_times, coded_orders, concepts, negated, concept_times

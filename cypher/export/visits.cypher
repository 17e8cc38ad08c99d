// The visits of the $patients, each with what it holds as lists of node ids, which are much quicker
// to send than keys. They are never stored. Times are seconds since 1970, or $unknown: collect()
// skips nulls, and would misalign the paired lists. Mentions are grouped by time, which is slow to
// convert, and a negated one is sent as -1 - id. A modality that is not among $read stays empty.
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
  WITH visit WHERE 'notes' IN $read
  MATCH (visit)-[mention:MENTIONS]->(concept)
  WITH mention.first AS first,
       collect(CASE WHEN mention.negated THEN -1 - id(concept) ELSE id(concept) END) AS concepts
  RETURN collect(concepts) AS concepts,
         collect(coalesce(duration.inSeconds(epoch, first).seconds, $unknown)) AS concept_times
}
CALL (visit, epoch) {
  WITH visit WHERE 'labs' IN $read
  MATCH (visit)-[test:MEASURED]->(code)
  RETURN collect(id(code)) AS labs,
         collect(coalesce(duration.inSeconds(epoch, test.time).seconds, $unknown)) AS lab_times,
         collect(coalesce(test.values, [])) AS lab_values, collect(coalesce(test.seconds, [])) AS lab_seconds
}
<<direct_codes>>
RETURN collect([
  patient.id, visit.id, visit.position, patient.split, patient.sex, visit.age,
  duration.inSeconds(epoch, visit.admitted).seconds,
  duration.inSeconds(epoch, visit.discharged).seconds,
  duration.inSeconds(epoch, patient.death).seconds,
  coalesce(visit.died, false), coalesce(visit.flags, []), visit.site,
  drugs, drug_times, coded_orders, concepts, concept_times, labs, lab_times, lab_values, lab_seconds,
  <<direct_columns>>
]) AS visits

// The visits of $dataset that have a note other than a discharge summary.
MATCH (:Patient {dataset: $dataset})-[:HAD_VISIT]->(visit:Visit)
WHERE EXISTS {
  (visit)-[:HAS_NOTE]->(note) WHERE toLower(coalesce(note.category, '')) <> 'discharge summary'
}
RETURN visit.id AS visit

// Replace the mentions of whole visits, so that an interruption leaves each one done or untouched.
// A note lists the concepts that it is the visit's first to affirm, and the first to negate.
// A user's own MENTIONS edges have no `load`, and stay.
UNWIND $rows AS row
MATCH (visit) WHERE id(visit) = row.visit
SET visit.extraction = coalesce($stamps[visit.dataset], $stamp)
WITH visit, row
CALL (visit) {
  MATCH (visit)-[old:MENTIONS {load: 'notes'}]->()
  DELETE old
}
UNWIND row.notes AS found
MATCH (note) WHERE id(note) = found.note
SET note.mention_cuis = found.cuis, note.mention_starts = found.starts,
    note.mention_ends = found.ends, note.mention_similarities = found.similarities,
    note.mention_cues = found.cues
WITH visit, note.time AS first, found
UNWIND [false, true] AS negated
UNWIND CASE WHEN negated THEN found.negated ELSE found.affirmed END AS wanted
MATCH (concept) WHERE id(concept) = wanted
CREATE (visit)-[:MENTIONS {negated: negated, first: first, load: 'notes'}]->(concept)

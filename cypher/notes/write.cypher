// Replace the mentions of whole visits, so that an interruption leaves each one done or untouched.
// The lists are flat: the notes of $visits[v] lie from $note_bounds[v] to $note_bounds[v + 1], and
// likewise each note's mentions, and the edges that it is the first of its visit to bring.
// A user's own MENTIONS edges have no `load`, and stay.
UNWIND range(0, size($visits) - 1) AS v
MATCH (visit) WHERE id(visit) = $visits[v]
SET visit.extraction = coalesce($stamps[visit.dataset], $stamp)
WITH visit, v
CALL (visit) {
  MATCH (visit)-[old:MENTIONS {load: 'notes'}]->()
  DELETE old
}
UNWIND range($note_bounds[v], $note_bounds[v + 1] - 1) AS n
MATCH (note) WHERE id(note) = $notes[n]
WITH visit, n, note, $mention_bounds[n] AS a, $mention_bounds[n + 1] AS b
SET note.mention_cuis = $cuis[a..b], note.mention_starts = $starts[a..b],
    note.mention_ends = $ends[a..b], note.mention_similarities = $similarities[a..b],
    note.mention_cues = $cues[a..b]
WITH visit, n, note.time AS first
UNWIND range($edge_bounds[n], $edge_bounds[n + 1] - 1) AS e
MATCH (concept) WHERE id(concept) = $concepts[e]
CREATE (visit)-[:MENTIONS {negated: $negated[e], first: first, load: 'notes'}]->(concept)

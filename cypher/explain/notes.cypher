// The notes of $visits with their mentions, earliest first. Their text comes only $with_text.
UNWIND $visits AS id
MATCH (:Visit {dataset: $dataset, id: id})-[:HAS_NOTE]->(note)
WHERE note.mention_cuis IS NOT NULL
RETURN id AS visit, note.id AS note_id, coalesce(note.category, 'unknown') AS category,
       note.mention_cuis AS key, note.mention_starts AS start, note.mention_ends AS end,
       note.mention_cues AS cue, CASE WHEN $with_text THEN note.text END AS text,
       duration.inSeconds(localdatetime('1970-01-01T00:00'), note.time).seconds AS time
ORDER BY note.time, note.id

// The notes of some visits, the earliest first and those without a time last.
UNWIND $visits AS wanted
MATCH (visit) WHERE id(visit) = wanted
RETURN wanted AS visit, COLLECT {
  MATCH (visit)-[:HAS_NOTE]->(note)
  RETURN [id(note), coalesce(note.text, '')] ORDER BY note.time
} AS notes

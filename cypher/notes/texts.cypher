// The notes of some visits, the earliest first and those without a time last.
// Those outside $categories count as empty; null stands for all.
UNWIND $visits AS wanted
MATCH (visit) WHERE id(visit) = wanted
RETURN wanted AS visit, COLLECT {
  MATCH (visit)-[:HAS_NOTE]->(note)
  WITH note, $categories IS NULL OR toLower(coalesce(note.category, 'unknown')) IN $categories AS read
  RETURN [id(note), CASE WHEN read THEN coalesce(note.text, '') ELSE '' END] ORDER BY note.time
} AS notes

// The visits whose notes are yet to be read. $stamps gives each dataset's current stamp. A visit
// with an older one is among them even if it has lost its notes, so that its edges go too.
MATCH (visit:Visit)
WHERE visit.extraction <> coalesce($stamps[visit.dataset], $stamp)
   OR EXISTS { (visit)-[:HAS_NOTE]->(note) WHERE visit.extraction IS NULL OR note.mention_cuis IS NULL }
RETURN collect([id(visit), COUNT { (visit)-[:HAS_NOTE]->() }]) AS visits_and_notes

// Totals that Neo4j keeps ready.
RETURN COUNT { (:Concept) } AS concepts, COUNT { (:Code) } AS codes,
       COUNT { (:Patient) } AS patients, COUNT { (:Visit) } AS visits,
       COUNT { (:Note) } AS notes, COUNT { (:Run) } AS runs

// Whether $dataset has any drug orders, any notes, and a visit whose notes were never read.
RETURN EXISTS { (:Visit {dataset: $dataset})-[:PRESCRIBED]->() } AS orders,
       EXISTS { (:Visit {dataset: $dataset})-[:HAS_NOTE]->() } AS notes,
       EXISTS {
         MATCH (visit:Visit {dataset: $dataset}) WHERE visit.extraction IS NULL
           AND EXISTS { (visit)-[:HAS_NOTE]->() }
       } AS unread_notes

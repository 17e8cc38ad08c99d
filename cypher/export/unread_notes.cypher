// Whether $dataset has a visit whose notes were never read.
RETURN EXISTS {
  MATCH (visit:Visit {dataset: $dataset}) WHERE visit.extraction IS NULL
    AND EXISTS { (visit)-[:HAS_NOTE]->() }
} AS found

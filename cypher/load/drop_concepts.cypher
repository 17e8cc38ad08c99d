// Concepts that the new release no longer holds. One that still has edges stays, without sources.
UNWIND $rows AS wanted
MATCH (n) WHERE id(n) = wanted
SET n.sources = [], n.synonyms = [], n.synonym_sources = [], n.codes = null
WITH n WHERE NOT EXISTS { (n)--() }
DELETE n

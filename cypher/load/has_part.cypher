// Whether a dataset's load made any edge of this type, to a note of the $category if one is given.
RETURN EXISTS {
  MATCH (:Visit {dataset: $source})-[:<<type>> {load: $source}]->(head)
  WHERE $category IS NULL OR head.category = $category
} AS found

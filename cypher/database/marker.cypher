// The graph's format version, and the labels of one node of the kinds that kgtool makes.
OPTIONAL MATCH (marker:Kgtool)
WITH max(marker.format) AS format
RETURN format, head(COLLECT {
  MATCH (n:Code|Concept|Drug|Embedding|Evidence|Explanation|Load|Mapping|Medicine|Metric|Note|Patient|Prediction|Retired|Run|Visit)
  RETURN labels(n) LIMIT 1
}) AS labels

// The graph's format version, and which of kgtool's labels are in use.
OPTIONAL MATCH (marker:Kgtool)
WITH max(marker.format) AS format
RETURN format, COLLECT {
  CALL db.labels() YIELD label
  WHERE label IN ['Code', 'Concept', 'Drug', 'Explanation', 'Load', 'Mapping', 'Medicine',
                  'Metric', 'Note', 'Patient', 'Prediction', 'Retired', 'Run', 'Visit']
  RETURN label ORDER BY label
} AS labels

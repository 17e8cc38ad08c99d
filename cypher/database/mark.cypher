// Mark the database as one that kgtool may change.
MERGE (:Kgtool {format: $format})

// Give the $flag to every visit of a dataset.
MATCH (visit:Visit {dataset: $source}) WHERE visit.load = $source AND NOT $flag IN visit.flags
CALL (visit) { SET visit.flags = visit.flags + $flag } IN TRANSACTIONS OF 20000 ROWS

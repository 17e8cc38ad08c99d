// Whether any visit of a dataset has the $flag.
RETURN EXISTS { MATCH (visit:Visit {dataset: $source}) WHERE $flag IN visit.flags } AS found

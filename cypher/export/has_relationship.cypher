// Whether any visit of $dataset has an edge of this type.
RETURN EXISTS { (:Visit {dataset: $dataset})-[:<<type>>]->() } AS found

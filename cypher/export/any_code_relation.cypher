// Whether any code has a relation.
RETURN EXISTS { (:Code)-[:RELATED]-() } AS found

// Whether any code has a relation, or may have a parent from OMOP's vocabulary.
RETURN EXISTS { (:Load {vocabulary: true}) } OR EXISTS { (:Code)-[:RELATED]-() } AS found

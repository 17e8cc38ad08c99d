// One row if any two concepts are related.
MATCH (:Concept)-->(:Concept) RETURN true AS found LIMIT 1

// The placeholders for nodes with the $label that a load has removed, each with its key.
MATCH (n:Removed {load: $source, was: $label})
RETURN collect([id(n), coalesce(n.cui, n.id)]) AS nodes

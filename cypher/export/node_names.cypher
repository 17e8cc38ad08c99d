// The key and the name of the codes and concepts with the ids $nodes.
UNWIND $nodes AS wanted
MATCH (node) WHERE id(node) = wanted
RETURN collect([wanted, coalesce(node.cui, node.system + ':' + node.code), node.name]) AS rows

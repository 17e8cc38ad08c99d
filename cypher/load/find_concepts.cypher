// The node of each of the $cuis that is loaded.
UNWIND $cuis AS cui
MATCH (concept:Concept {cui: cui})
RETURN collect([id(concept), cui]) AS nodes

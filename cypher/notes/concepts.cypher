// The nodes of some concepts. Finding each once is quicker than an index seek for every edge.
UNWIND $cuis AS cui
MATCH (concept:Concept {cui: cui})
RETURN collect([cui, id(concept)]) AS nodes

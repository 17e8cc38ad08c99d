// A placeholder for each of the $cuis. A UMLS that has one turns it into that concept.
UNWIND $cuis AS cui
CREATE (n:Removed {cui: cui, load: 'umls', was: 'Concept'})
RETURN collect([id(n), cui]) AS nodes

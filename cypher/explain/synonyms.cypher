// Those of $cuis that have $name among their synonyms, in any letter case.
UNWIND $cuis AS cui
MATCH (concept:Concept {cui: cui})
WHERE any(synonym IN concept.synonyms WHERE toLower(synonym) = toLower($name))
RETURN cui

// The strings that notes are matched against: those of the chosen sources, for each concept of an
// accepted semantic type ($types null accepts all). One row holds a concept's strings.
MATCH (concept:Concept)
WHERE $types IS NULL OR any(type IN concept.types WHERE type IN $types)
WITH concept, concept.synonyms AS strings, concept.synonym_sources AS sources
WITH concept, [i IN range(0, size(strings) - 1)
               WHERE any(source IN split(sources[i], ',') WHERE source IN $sources)
               | strings[i]] AS terms
WHERE size(terms) > 0
RETURN concept.cui AS cui, concept.name AS name, terms

// The strings that notes are matched against: those of the chosen sources, for each of the concepts
// $nodes that has an accepted semantic type ($types null accepts all).
UNWIND $nodes AS wanted
MATCH (concept) WHERE id(concept) = wanted
  AND ($types IS NULL OR any(type IN concept.types WHERE type IN $types))
WITH concept, concept.synonyms AS strings, concept.synonym_sources AS sources
WITH concept, [i IN range(0, size(strings) - 1)
               WHERE any(source IN split(sources[i], ',') WHERE source IN $sources)
               | strings[i]] AS terms
WHERE size(terms) > 0
RETURN collect([concept.cui, concept.name, terms]) AS concepts

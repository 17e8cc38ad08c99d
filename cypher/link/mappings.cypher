// The rows of the drug maps that were loaded under the names $sources, and the user's own.
MATCH (m:Mapping) WHERE m.load IN $sources OR m.load IS NULL
RETURN m.ndc, m.rxcui, m.atc4

// The rows of the user's drug maps.
MATCH (m:Mapping) RETURN m.ndc, m.rxcui, m.atc4

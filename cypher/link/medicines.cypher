// What UMLS knows of each medicine.
MATCH (m:Medicine)
RETURN coalesce(m.ndcs, []), coalesce(m.rxcuis, []), coalesce(m.names, []), coalesce(m.classes, [])

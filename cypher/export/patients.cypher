// The patients of $dataset that have a visit.
MATCH (patient:Patient {dataset: $dataset})
WHERE EXISTS { (patient)-[:HAD_VISIT]->() }
RETURN collect(patient.id) AS ids

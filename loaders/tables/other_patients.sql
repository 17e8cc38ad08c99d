-- The table of patients need not have them all. A death in a stay that it lacks is at the discharge.
INSERT INTO known_patients BY NAME
SELECT patient AS id FROM named_patients WHERE patient NOT IN (SELECT id FROM known_patients) AND patient IS NOT NULL;

UPDATE known_patients SET death = died_at
FROM (SELECT patient, max(discharged) AS died_at FROM plain_visits WHERE died GROUP BY patient)
WHERE id = patient AND death IS NULL;
